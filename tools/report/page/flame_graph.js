// What was live at one moment, as a flame graph with the outermost caller on top.

const FLAME_ROW = 22;
const LEAST_FLAME_SHARE = 0.002;
const MIXED_COLOR = '#d5dae2';

// From the outermost scope and caller inwards, or else down through the model.
function flamePath(group, byModule) {
  const path = byModule && group.module ?
      [...group.module.split('.'), ...group.frames.slice(0, 1)] :
      [...group.tag.split('/').filter(Boolean), ...[...group.frames].reverse()];
  if (group.operator) path.push(group.operator);
  return path.length > 0 ? path : [`no call site, on ${group.stream}`];
}

// A node has the colour of its layer in the plot if all its blocks are in one.
function flameTree(holdings, layerOf, byModule) {
  const node = (name, parent) => ({name, parent, bytes: 0, blocks: 0, children: new Map()});
  const root = node('Live', null);
  for (const {group, index, bytes, blocks} of holdings) {
    const add = (at) => {
      const {color} = layerOf[index];
      at.color = at.blocks === 0 || at.color === color ? color : MIXED_COLOR;
      at.bytes += bytes;
      at.blocks += blocks;
      return at;
    };
    flamePath(group, byModule).reduce((at, name) => {
      if (!at.children.has(name)) at.children.set(name, node(name, at));
      return add(at.children.get(name));
    }, add(root));
  }
  return root;
}

// `focus` and its callers fill the width. A click moves the focus.
function drawFlame(focus) {
  const bars = [];
  let rows = 0;
  const addBar = (node, row, left, share) => {
    const summary = `${sizeText(node.bytes)} in ${countText(node.blocks, 'block')}`;
    const bar = element('button', '', element('span', '', `${node.name} · ${summary}`));
    bar.style.cssText = `top: ${row * FLAME_ROW}px; left: ${100 * left}%; width: ${100 * share}%;
                         background: ${node.color ?? MIXED_COLOR}b8`;
    bar.onclick = () => drawFlame(node);
    addTip(bar, () => `${node.name}\n${summary}`);
    bars.push(bar);
    rows = Math.max(rows, row + 1);
  };
  const addTree = (node, row, left) => {
    const share = node === focus ? 1 : node.bytes / focus.bytes;
    if (!(share >= LEAST_FLAME_SHARE)) return;
    addBar(node, row, left, share);
    for (const child of [...node.children.values()].sort((a, b) => b.bytes - a.bytes)) {
      addTree(child, row + 1, left);
      left += child.bytes / focus.bytes;
    }
  };
  const callers = [];
  for (let node = focus.parent; node; node = node.parent) callers.unshift(node);
  callers.forEach((node, row) => addBar(node, row, 0, 1));
  addTree(focus, callers.length, 0);
  byId('flame').replaceChildren(...bars);
  byId('flame').style.height = `${rows * FLAME_ROW}px`;
}
