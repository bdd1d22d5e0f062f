// Memory over time as stacked layers, with the limit, the failures and the chosen moment.

const FAILURE_COLOR = '#d03030';
const INK = '#1c2430';

class MemoryPlot {
  // `onChoose` gets the moment and the time of a click.
  constructor(axis, onChoose) {
    const callback = (bytes) => `${+ (bytes / this.unit[0]).toFixed(3)} ${this.unit[1]}`;
    const afterBuildTicks = (scale) => {
      const step = 2 ** Math.max(0, Math.ceil(Math.log2(scale.max / 7)));
      scale.ticks = Array.from({length: scale.max / step + 1}, (_, i) => ({value: i * step}));
    };
    this.unit = sizeUnit(1);
    this.chart = new Chart('memory', {
      type: 'scatter',
      data: {datasets: []},
      options: {...axis.options({min: 0, ticks: {callback}, afterBuildTicks}), events: []},
      plugins: [{id: 'layers', afterDatasetsDraw: (chart) => this.model && this.draw(chart)}],
    });
    axis.add(this.chart, (pixel) => {
      const moment = this.momentUnder(pixel);
      const time = this.chart.scales.x.getValueForPixel(pixel);
      if (moment >= 0) onChoose(moment, time);
    });
    addTip(this.chart.canvas, (event) => this.describe(event));
  }

  show(model, layers) {
    Object.assign(this, {model, layers});
    const used = model.reserved.reduce((a, b) => Math.max(a, b), Math.max(1, model.live[model.peak]));
    const limit = model.failures.at(-1)?.limit || model.limit;
    // A line far above the data would flatten them.
    this.ceiling = [[limit, 'Limit'], [model.capacity, 'Capacity']].find(
        ([bytes]) => bytes > 0 && bytes < used * (bytes === limit ? 20 : 2));
    const max = Math.max(used, this.ceiling?.[0] ?? 0) * 1.12;
    this.unit = sizeUnit(max);
    this.chart.options.scales.y.max = max;
    this.chart.update();
  }

  choose(time) {
    this.chosen = time;
    this.chart.draw();
  }

  // A column of pixels shows its highest moment, so no peak is too brief to see or to click.
  momentUnder(pixel) {
    const [from, to] = [0, 1].map((d) => this.chart.scales.x.getValueForPixel(Math.floor(pixel) + d));
    const [first, last] = [from, to].map((time) => this.model.momentAt(time));
    if (from > this.model.end || last < 0) return -1;
    return this.model.highestIn(Math.min(first + 1, last), last);
  }

  describe({offsetX, offsetY}) {
    const {chartArea: area, scales: {y}} = this.chart;
    const moment = offsetX < area.left || offsetX > area.right ? -1 : this.momentUnder(offsetX);
    if (moment < 0) return '';
    let below = y.getValueForPixel(offsetY);
    const layer = below >= 0 && this.layers.find(({bytes}) => (below -= bytes[moment]) < 0);
    const {live, reserved} = this.model;
    const total = `${sizeText(live[moment])} live, ${sizeText(reserved[moment])} reserved`;
    return layer ? `${layer.name}: ${sizeText(layer.bytes[moment])}\n${total}` : total;
  }

  draw(chart) {
    const {ctx, chartArea: area} = chart;
    ctx.save();
    ctx.beginPath();
    ctx.rect(area.left, area.top, area.width + 6, area.height);
    ctx.clip();
    ctx.font = `12px ${Chart.defaults.font.family}`;
    this.drawLayers(chart);
    this.drawMarks(chart);
    ctx.restore();
  }

  drawLayers({ctx, chartArea: area, scales: {y}}) {
    const outline = new Path2D();
    for (let pixel = Math.floor(area.left); pixel < area.right; ++pixel) {
      const moment = this.momentUnder(pixel);
      if (moment < 0) continue;
      let total = 0;
      for (const {bytes, color} of this.layers) {
        const [bottom, top] = [total, total += bytes[moment]].map(
            (level) => Math.round(y.getPixelForValue(level)));
        ctx.fillStyle = color;
        ctx.fillRect(pixel, top, 1, bottom - top);
      }
      outline.lineTo(pixel, y.getPixelForValue(this.model.reserved[moment]));
    }
    ctx.setLineDash([2, 3]);
    ctx.strokeStyle = Chart.defaults.color;
    ctx.stroke(outline);
  }

  drawMarks({ctx, chartArea: area, scales: {x, y}}) {
    const {model} = this;
    if (this.chosen !== undefined) {
      ctx.fillStyle = INK;
      ctx.fillRect(Math.round(x.getPixelForValue(this.chosen)), area.top, 1, area.height);
    }
    ctx.fillStyle = FAILURE_COLOR;
    if (this.ceiling) {
      const [bytes, name] = this.ceiling;
      const level = Math.round(y.getPixelForValue(bytes));
      ctx.fillRect(area.left, level, area.width, 1);
      ctx.fillText(`${name}: ${sizeText(bytes)}`, area.left + 6, level - 5);
    }
    // A request stands on what was live, as high as it would have reached.
    for (const failure of model.failures) {
      const live = model.live[model.momentAt(failure.time)] ?? 0;
      const pixel = x.getPixelForValue(failure.time);
      const [bottom, top] = [live, Math.min(live + failure.size, y.max)].map(
          (level) => y.getPixelForValue(level));
      ctx.fillRect(pixel - 3, Math.min(top, bottom - 6), 6, Math.max(bottom - top, 6));
      if (failure !== model.failures.at(-1)) continue;
      const toRight = pixel < area.left + area.width / 2;
      ctx.textAlign = toRight ? 'left' : 'right';
      ctx.fillText(`Failed: ${sizeText(failure.size)}`, pixel + (toRight ? 8 : -8), area.top + 12);
    }
  }
}
