// The streams' lanes, drawn on a chart's axes.

const STYLES = [
  ['Compute', '#2f6fde'],
  ['Communication', '#8e55d0'],
  ['Copy or zeroing', '#17a089'],
  ['Waiting', '#f2a93b'],
  ['Idle', '#b4bdca'],
  ['Unobserved', '#f1f3f6'],
];
const BAR_HEIGHT = 24;

function drawLane({ctx, chartArea: area, scales: {x}}, lane, top) {
  const width = Math.floor(area.width);
  const pixel = (time) => Math.max(0, Math.min((time - x.min) / (x.max - x.min), 1)) * width;
  // How much of each pixel column each style fills.
  const shares = STYLES.map(() => new Float32Array(width + 1));
  const wide = [];
  for (const [start, length, style, name, count, filled] of lane.spans) {
    let [left, right] = [pixel(start), pixel(start + length)];
    if (count === 1 && right - left >= 2) [left, right] = [Math.round(left), Math.round(right)];
    for (let column = Math.floor(left); column < right && left < right; ++column) {
      const overlap = Math.min(right, column + 1) - Math.max(left, column);
      shares[style][column] += overlap * filled / length;
    }
    if (count === 1 && right - left > 6) wide.push([left, right, lane.names[name]]);
  }
  ctx.fillStyle = STYLES.at(-1)[1];
  ctx.fillRect(area.left, top, width, BAR_HEIGHT);
  for (let column = 0; column < width; ++column) {
    let free = BAR_HEIGHT;
    STYLES.forEach(([, color], style) => {
      if (shares[style][column] === 0) return;
      const height = Math.min(free, Math.max(1, shares[style][column] * BAR_HEIGHT));
      free -= height;
      ctx.fillStyle = color;
      ctx.fillRect(area.left + column, top + free, 1, height);
    });
  }
  Object.assign(ctx, {fillStyle: '#fff', font: `11px ${Chart.defaults.font.family}`});
  for (const [left, right, name] of wide) {
    ctx.fillRect(area.left + Math.floor(left), top, 1, BAR_HEIGHT);
    if (ctx.measureText(name).width + 8 < right - left) {
      ctx.fillText(name, area.left + left + 5, top + 16);
    }
  }
}

function describeSpanAt({scales: {x, y}, chartArea: area}, lanes, event) {
  const lane = lanes[y.getValueForPixel(event.offsetY)];
  if (!lane || event.offsetX < area.left || event.offsetY < area.top) return '';
  const [from, to] = [-0.5, 0.5].map((d) => x.getValueForPixel(event.offsetX + d));
  const near = lane.spans.filter(([start, length]) => start < to && start + length > from);
  return near.sort((a, b) => b[5] - a[5])
      .slice(0, 3)
      .map(([, , style, name, count, filled]) => {
        const others = count > 1 ? ` and ${count - 1} more` : '';
        return `${STYLES[style][0]}: ${lane.names[name]}${others} ${timeText(filled)}`;
      })
      .join('\n');
}

function drawTimeline(lanes, axis) {
  const canvas = byId('timeline');
  canvas.parentElement.style.height = `${64 + (BAR_HEIGHT + 8) * lanes.length}px`;
  const afterDatasetsDraw = (chart) => lanes.forEach((lane, i) => {
    drawLane(chart, lane, Math.round(chart.scales.y.getPixelForValue(i) - BAR_HEIGHT / 2));
  });
  const chart = new Chart(canvas, {
    type: 'scatter',
    data:
        {datasets: STYLES.map(([label, backgroundColor]) => ({label, backgroundColor, data: []}))},
    options: {
      ...axis.options({
        type: 'category',
        labels: lanes.map((lane) => lane.label),
        offset: true,
        grid: {display: false},
        ticks: {autoSkip: false},
      }),
      events: [],
    },
    plugins: [{id: 'lanes', afterDatasetsDraw}],
  });
  axis.add(chart);
  addTip(canvas, (event) => describeSpanAt(chart, lanes, event));
}
