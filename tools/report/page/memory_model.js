// One device's memory over time. memory_data.h describes its data.

// "model.py:12 in forward" is of model.py, and "Load() (app+0x41f2)" of app.
function fileOf(frame) {
  return (/^(.*?):\d+ in /.exec(frame) ?? /([^ (]+)\+0x[0-9a-f]+\)?$/.exec(frame))?.[1] ?? frame;
}

// The ways to divide memory: each gives a group's part, or nothing.
const DIVISIONS = {
  'Call site': (group) => group.frames[0],
  'Module': (group) => group.moduleInEveryLayer,
  'Operator': (group) => group.operator,
  'File': (group) => group.frames.length > 0 && fileOf(group.frames[0]),
  'Tag': (group) => group.tag,
  'Pool': (group) => group.pool,
  'Stream': (group) => group.stream,
};
const REST_COLOR = '#b4bdca';

class MemoryModel {
  constructor(data) {
    Object.assign(this, data);
    this.groups = data.groups.map((fields) => {
      const [tag, stream, pool, operator, module, moduleInEveryLayer, ...frames] =
          fields.map((index) => data.names[index]);
      return {tag, stream, pool, operator, module, moduleInEveryLayer, frames};
    });
    this.failures = data.failures.map(([time, size, limit]) => ({time, size, limit}));
    this.peak = this.highestIn(0, this.times.length - 1);
  }

  // The last moment at or before `time`, or -1.
  momentAt(time) {
    let [low, high] = [0, this.times.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      [low, high] = this.times[middle] <= time ? [middle + 1, high] : [low, middle];
    }
    return low - 1;
  }

  highestIn(first, last) {
    let best = first;
    for (let moment = first; moment <= last; ++moment) {
      if (this.live[moment] > this.live[best]) best = moment;
    }
    return best;
  }

  // The times between which nearly everything happened, with the peak and the failures.
  activeTime() {
    const few = Math.floor(this.times.length / 20);
    const marks = [this.times[few], this.times.at(-1 - few), this.times[this.peak], ...this.failures.map(({time}) => time)];
    return [Math.min(...marks), Math.max(...marks)];
  }

  // Calls `visit` with the group, bytes and blocks of each change that leads to `moment`.
  forChanges(moment, visit) {
    const changes = this.changes[moment];
    for (let i = 0; i < changes.length; i += 3) visit(changes[i], changes[i + 1], changes[i + 2]);
  }

  // Those that tell some blocks from others, or failing that the best that names them all.
  divisions() {
    const parts = (name) => new Set(this.groups.map(DIVISIONS[name]));
    const useful = Object.keys(DIVISIONS).filter((name) => parts(name).size > 1);
    if (useful.length > 0) return useful;
    return [['Call site', 'Tag'].find((name) => [...parts(name)].some(Boolean)) ?? 'Stream'];
  }

  // The parts that were ever largest, and the rest as one. The steadiest lie at the bottom, so that
  // one that comes and goes does not shake those above it.
  layers(division) {
    const parts = new Map();
    const partOf = this.groups.map((group) => {
      const name = DIVISIONS[division](group) || `no ${division.toLowerCase()}`;
      if (!parts.has(name)) parts.set(name, {name, now: 0, most: 0, moved: 0});
      return parts.get(name);
    });
    this.times.forEach((_, moment) => {
      this.forChanges(moment, (group, bytes) => {
        partOf[group].now += bytes;
        partOf[group].moved += Math.abs(bytes);
      });
      this.forChanges(moment, (group) => {
        partOf[group].most = Math.max(partOf[group].most, partOf[group].now);
      });
    });
    const ranked = [...parts.values()].filter((part) => part.most > 0).sort((a, b) => b.most - a.most);
    const layers = ranked.slice(0, PALETTE.length);
    layers.forEach((layer, i) => (layer.color = PALETTE[i]));
    layers.sort((a, b) => a.moved / a.most - b.moved / b.most);
    const rest = {name: countText(ranked.length - layers.length, 'other'), color: REST_COLOR};
    const layerOf = partOf.map((part) => (part.color ? part : rest));
    const all = [...layers, rest];
    for (const layer of all) layer.bytes = new Float64Array(this.times.length);
    this.times.forEach((_, moment) => {
      for (const {bytes} of all) bytes[moment] = bytes[moment - 1] ?? 0;
      this.forChanges(moment, (group, bytes) => (layerOf[group].bytes[moment] += bytes));
    });
    return {layers: ranked.length > layers.length ? all : layers, layerOf};
  }

  // Each group that has blocks then.
  holdingsAt(moment) {
    const holdings = this.groups.map((group, index) => ({group, index, bytes: 0, blocks: 0}));
    for (let m = 0; m <= moment; ++m) {
      this.forChanges(m, (group, bytes, blocks) => {
        holdings[group].bytes += bytes;
        holdings[group].blocks += blocks;
      });
    }
    return holdings.filter((holding) => holding.blocks > 0);
  }

  largestAt(moment) {
    return this.largest.filter(([first, last]) => first <= moment && moment <= last)
        .map(([, , size, group, stream, time]) => (
            {...this.groups[group], size, stream: this.names[stream], time}))
        .sort((a, b) => b.size - a.size)
        .slice(0, 10);
  }
}
