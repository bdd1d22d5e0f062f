// The memory panel's controls, and its account of the chosen moment.

// Buttons of which one is pressed. `choices` are pairs of a name and an action.
function showChoices(id, choices, pressed) {
  byId(id).replaceChildren(...choices.map(([name, onclick]) => {
    const button = Object.assign(element('button', '', name), {onclick});
    button.setAttribute('aria-pressed', name === pressed);
    return button;
  }));
}

function largestBlocksTable(blocks) {
  const columns = [
    {heading: 'Largest blocks', cell: (block) => sizeText(block.size)},
    {heading: 'Allocated at', cell: (block) => timeText(block.time, block.time / 1e4)},
    {heading: 'Stream', text: true, cell: (block) => block.stream},
    {heading: 'Tag', text: true, cell: (block) => block.tag},
    {heading: 'Operator', text: true, cell: (block) => block.operator},
    {heading: 'Module', text: true, cell: (block) => block.module},
    {heading: 'Call site', text: true, cell: (block) => block.frames.join(', from ')},
  ].filter(({cell}) => blocks.some(cell));
  return tableNode(columns, blocks.map((block) => columns.map(({cell}) => cell(block))));
}

class MemoryPanel {
  // It opens on the device that failed first, or else on the one with the highest peak.
  constructor(devices, axis) {
    const models = devices.map((data) => new MemoryModel(data));
    const failedAt = (model) => model.failures.at(-1)?.time ?? Number.MAX_VALUE;
    const [first] = [...models].sort(
        (a, b) => failedAt(a) - failedAt(b) || b.live[b.peak] - a.live[a.peak]);
    const menu = byId('device');
    menu.append(...models.map((model) => element('option', '', model.label)));
    Object.assign(menu, {hidden: models.length === 1, selectedIndex: models.indexOf(first)});
    menu.onchange = () => this.open(models[menu.selectedIndex]);
    this.plot = new MemoryPlot(axis, (moment, time) => this.choose({moment, time}));
    this.open(first);
  }

  open(model) {
    const failure = model.failures.at(-1);
    this.model = model;
    this.landmarks = [
      failure && {name: 'the failure', moment: model.momentAt(failure.time), time: failure.time},
      {name: 'the peak', moment: model.peak, time: model.times[model.peak]},
      {name: 'the end', moment: model.times.length - 1, time: model.end},
    ].filter(Boolean);
    this.chosen = this.landmarks[0];
    this.divisions = model.divisions();
    this.divide(this.divisions[0]);
  }

  divide(division) {
    const {layers, layerOf} = this.model.layers(division);
    Object.assign(this, {division, layerOf});
    showChoices('divisions', this.divisions.map((name) => [name, () => this.divide(name)]), division);
    byId('legend').replaceChildren(...[...layers].reverse().map(({name, color}) => {
      const swatch = element('i', '');
      swatch.style.background = color;
      return Object.assign(element('span', '', swatch, name), {title: name});
    }), element('span', '', element('i', 'dotted'), 'Reserved'));
    this.plot.show(this.model, layers);
    this.choose(this.chosen);
  }

  choose(chosen) {
    const {name, moment, time} = this.chosen = chosen;
    this.plot.choose(time);
    showChoices('landmarks', this.landmarks.map((mark) => [mark.name, () => this.choose(mark)]), name);
    byId('moment').textContent = `Live at ${name ?? timeText(time, time / 1e4)}`;
    drawFlame(flameTree(this.model.holdingsAt(moment), this.layerOf, this.division === 'Module'));
    byId('largest').replaceChildren(largestBlocksTable(this.model.largestAt(moment)));
  }
}
