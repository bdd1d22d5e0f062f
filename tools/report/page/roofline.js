// The roofline plot.

function drawRoofline(ops) {
  const longest = Math.max(...ops.map((op) => op.time));
  const points = ops.map((op) => ({...op, x: op.flops / op.bytes, y: op.flops / 1e12}));
  const rated = ops.filter((op) => op.peakFlops > 0 && op.peakBytes > 0);
  const xs = [...points.map((point) => point.x), ...rated.map((op) => op.peakFlops / op.peakBytes)];
  const min = 10 ** Math.floor(Math.log10(Math.min(...xs) / 1.5));
  const max = 10 ** Math.ceil(Math.log10(Math.max(...xs) * 1.5));
  const highest = Math.max(...ops.map((op) => Math.max(op.flops, op.peakFlops) / 1e12));
  const top = 10 ** Math.ceil(Math.log10(highest * 1.3));
  const distinct =
      new Map(rated.map((op) => [`${op.precision} ${op.peakFlops} ${op.peakBytes}`, op]));
  const roofs = [...distinct.values()].map(
      ({precision, peakFlops, peakBytes}, i) => ({
        label: `${precision} peak`,
        showLine: true,
        pointRadius: 0,
        borderWidth: 1.25,
        borderColor: '#5d6878',
        backgroundColor: '#fff',
        borderDash: [4 * i, 2 * i],
        data: [min, peakFlops / peakBytes, max].map(
            (x) => ({x, y: Math.min(x * peakBytes, peakFlops) / 1e12, name: `${precision} peak`})),
      }));
  const kinds = [...new Set(ops.map((op) => op.kind))].map((kind, i) => {
    const data = points.filter((point) => point.kind === kind);
    const pointRadius = data.map((point) => 3 + 6 * Math.sqrt(point.time / longest));
    return {label: kind, data, pointRadius, backgroundColor: `${colorOf(i)}b0`};
  });
  const decades = (text) => ({
    type: 'logarithmic',
    title: {display: true, text},
    ticks: {callback: (value) => `${+ value.toPrecision(1)}`},
    afterBuildTicks: (scale) => {
      scale.ticks = scale.ticks.filter(({value}) => value.toExponential(0).startsWith('1e'));
    },
  });
  const label = ({raw}) =>
      `${raw.name}: ${raw.y.toPrecision(3)} TFLOP/s, ${raw.x.toFixed(2)} FLOP/B`;
  new Chart('roofline', {
    type: 'scatter',
    data: {datasets: [...kinds, ...roofs]},
    options: {
      scales: {x: {...decades('FLOPs per byte'), min, max}, y: {...decades('TFLOP/s'), max: top}},
      plugins: {tooltip: {callbacks: {label}}},
    },
  });
}
