// What the page's panels share. A profile's text only ever becomes text nodes.
'use strict';

const PALETTE = [
  '#3d78e0', '#ec8a3c', '#2aa88f', '#9a68d6', '#d9619b', '#a3b13a', '#4db6dc', '#b98a5e', '#e3bf3c',
];
const colorOf = (i) => PALETTE[i % PALETTE.length];
const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), {className});
  node.append(...children);
  return node;
}

// The power of 1024 that suits `bytes`, and its name.
function sizeUnit(bytes) {
  const power = Math.max(0, Math.min(Math.floor(Math.log2(bytes) / 10), 4));
  return [1024 ** power, ['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]];
}

function sizeText(bytes) {
  const [size, unit] = sizeUnit(bytes);
  return `${(bytes / size).toFixed(size === 1 ? 0 : 2)} ${unit}`;
}

const countText = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

// A column has a `heading`, and `text` if it is not of numbers.
function tableNode(columns, rows) {
  const row = (tag, cells) => element('tr', '', ...cells.map((text, c) => {
    return Object.assign(element(tag, columns[c].text ? 'text' : '', text), {title: text});
  }));
  return element('table', '', row('th', columns.map((column) => column.heading)),
                 ...rows.map((cells) => row('td', cells)));
}

// While the pointer is over `node`, shows beside it what `describe` makes of the event.
function addTip(node, describe) {
  const tip = byId('tip');
  node.onpointerleave = () => (tip.hidden = true);
  node.onpointermove = (event) => {
    tip.textContent = describe(event);
    tip.hidden = tip.textContent === '';
    tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24)}px`;
    tip.style.top = `${event.clientY + 16}px`;
  };
}
