// The time axis that the timeline and the memory plot share, and zooming along it.

const LABEL_WIDTH = 140;
const MIN_DRAG_PIXELS = 4;

// `step` is the smallest difference that the text must show.
function timeText(ns, step = ns / 100) {
  const units = [[1e9, 's'], [1e6, 'ms'], [1e3, 'µs']];
  const [size, unit] = units.find(([size]) => Math.abs(ns) >= size) ?? [1, 'ns'];
  const decimals = step > 0 ? Math.ceil(Math.log10(size / step) - 1e-9) : 0;
  return `${(ns / size).toFixed(Math.max(0, Math.min(decimals, Math.log10(size))))} ${unit}`;
}

class TimeAxis {
  constructor(start, end) {
    this.whole = {min: start, max: Math.max(end, start + 1)};
    this.charts = [];
  }

  // Chart options with this axis along x. Charts that use them line up with each other.
  options(y) {
    const callback = (ns, _, ticks) => timeText(ns, ticks[1].value - ticks[0].value);
    const ticks = {callback, includeBounds: false, maxRotation: 0, maxTicksLimit: 12};
    const afterFit = (scale) => Object.assign(scale, {paddingLeft: 0, paddingRight: 28});
    return {
      scales: {
        x: {type: 'linear', ...this.whole, ticks, afterFit},
        y: {...y, afterFit: (scale) => (scale.width = LABEL_WIDTH)},
      },
    };
  }

  show(range) {
    for (const chart of this.charts) {
      Object.assign(chart.options.scales.x, range);
      chart.update();
    }
  }

  // A program can spend most of its time starting, which would squeeze its work into a few pixels.
  zoomIfBrief(from, to) {
    const margin = (to - from) / 8;
    if (margin < 10 || to - from > (this.whole.max - this.whole.min) / 4) return;
    this.show({min: Math.max(from - margin, this.whole.min), max: Math.min(to + margin, this.whole.max)});
  }

  // `onClick` gets the pixel of a press that did not become a drag.
  add(chart, onClick = () => {}) {
    this.charts.push(chart);
    chart.canvas.ondblclick = () => this.show(this.whole);
    chart.canvas.onpointerdown = (down) => down.button === 0 && this.drag(chart, down, onClick);
  }

  drag(chart, down, onClick) {
    const {canvas, chartArea: area} = chart;
    const selection = byId('selection');
    const box = canvas.getBoundingClientRect();
    const inArea = (event) => Math.max(area.left, Math.min(event.clientX - box.left, area.right));
    const edges = (event) => [inArea(down), inArea(event)].sort((a, b) => a - b);
    window.onpointermove = (move) => {
      const [left, right] = edges(move);
      selection.hidden = false;
      selection.style.cssText = `left: ${box.left + left}px; width: ${right - left}px;
                                 top: ${box.top + area.top}px; height: ${area.height}px`;
    };
    const end = () => {
      window.onpointermove = window.onpointerup = window.onpointercancel = null;
      selection.hidden = true;
    };
    window.onpointercancel = end;
    window.onpointerup = (up) => {
      end();
      const [left, right] = edges(up);
      const [min, max] = [left, right].map((x) => chart.scales.x.getValueForPixel(x));
      if (right - left < MIN_DRAG_PIXELS) {
        onClick(left);
      } else if (max - min >= 10) {
        this.show({min, max});
      }
    };
  }
}
