// Fills the page from its data. A profile's text only ever becomes text nodes.

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), {className});
  node.append(...children);
  return node;
}

function tableNodes({title, columns, rows}) {
  const row = (tag, cells) => element('tr', '', ...cells.map((text, c) => {
    return Object.assign(element(tag, columns[c].text ? 'text' : '', text), {title: text});
  }));
  const table = element(
      'table', '', row('th', columns.map((column) => column.heading)),
      ...rows.map((cells) => row('td', cells)));
  return [element('h2', '', title), element('div', 'scroll', table)];
}

function showTables(tables) {
  const byKey = Object.fromEntries(tables.map((table) => [table.key, table]));
  const first = (table, key) => {
    const {columns, rows} = byKey[table];
    return rows[0]?.[columns.findIndex((column) => column.key === key)];
  };
  const others = byKey.processes.rows.length - 1;
  document.getElementById('source').textContent = [
    first('processes', 'file'),
    first('processes', 'gpu'),
    others > 0 && `and ${others} more; the headline figures are the first rank's`,
  ].filter(Boolean).join(' · ');
  const figures = [
    ['Steps', first('step_summary', 'steps')],
    ['Mean step', first('step_summary', 'mean_ns')],
    ['Peak live', first('memory', 'peak_live_bytes')],
    ['Peak reserved', first('memory', 'peak_reserved_bytes')],
    ['Growth per step', first('step_summary', 'growth_per_step_bytes')],
    ['Recorded', first('processes', 'duration_ns')],
    ['Events', first('processes', 'events')],
  ];
  for (const [name, value] of figures.filter(([, value]) => value)) {
    document.getElementById('figures').append(
        element('div', '', element('span', 'faint', name), element('b', '', value)));
  }
  document.getElementById('peak').append(...tableNodes(byKey.peak));
  for (const table of new Set([byKey.ops, byKey.communication, byKey.streams, byKey.gaps, ...tables])) {
    if (table === byKey.peak || table.rows.length === 0) continue;
    document.getElementById('tables').append(element('section', '', ...tableNodes(table)));
  }
}

function showPage(data) {
  Object.assign(
      Chart.defaults,
      {animation: false, maintainAspectRatio: false, color: '#5d6878', borderColor: '#e9ecf0'});
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  Chart.defaults.plugins.legend.align = 'end';
  Chart.defaults.plugins.legend.labels.boxWidth = 12;
  const lanes = busiestLanes(data.lanes);
  if (lanes.length < data.lanes.length) {
    data.warnings.push(`The timeline has the busiest ${lanes.length} of ${data.lanes.length} lanes.`);
  }
  document.getElementById('warnings')
      .append(...data.warnings.map((text) => element('p', 'warning', text)));
  showTables(data.tables);
  const axis = new TimeAxis(data.start, data.end);
  drawTimeline(lanes, axis);
  drawMemory(data.curves, axis);
  drawRoofline(data.roofline);
  document.body.dataset.drawnAfterMs = Math.round(performance.now());
}

showPage(JSON.parse(document.getElementById('data').textContent));
