// Fills the page from its data, and removes the panels that have none.

// Tables that go before the plots of device work, and those that come first after them.
const MEMORY_TABLES = ['growth', 'live_at_end', 'out_of_memory', 'explanation'];
const TIME_TABLES = ['ops', 'communication', 'streams', 'gaps'];

function answerNode({fault, headline, details}) {
  const rows = details.map(({label, figure, text}) => element(
      'div', 'detail', element('span', 'faint', label),
      ...(figure ? [element('b', '', figure), element('span', '', text)] : [element('span', 'wide', text)])));
  return element('section', fault ? 'answer fault' : 'answer', element('h2', '', headline), ...rows);
}

function showHeading(byKey) {
  const first = (table, key) => {
    const {columns, rows} = byKey[table];
    return rows[0]?.[columns.findIndex((column) => column.key === key)];
  };
  const others = byKey.processes.rows.length - 1;
  const figures = [
    ['steps', first('step_summary', 'steps')],
    ['a step', first('step_summary', 'mean_ns')],
    ['recorded', first('processes', 'duration_ns')],
    ['events', first('processes', 'events')],
  ];
  byId('source').textContent = [
    first('processes', 'file'),
    first('processes', 'gpu'),
    ...figures.map(([name, value]) => value && `${value} ${name}`),
    others > 0 && `and ${countText(others, 'other rank')}`,
  ].filter(Boolean).join(' · ');
}

function showTables(tables, byKey) {
  const leading = [...MEMORY_TABLES, ...TIME_TABLES].map((key) => byKey[key]);
  for (const {key, title, columns, rows} of new Set([...leading, ...tables])) {
    if (rows.length === 0) continue;
    const section = element('section', '', element('h2', '', title), element('div', 'scroll', tableNode(columns, rows)));
    section.id = `table-${key}`;
    byId(MEMORY_TABLES.includes(key) ? 'memory-tables' : 'tables').append(section);
  }
}

function showPanel(id, items, draw) {
  if (items.length === 0) {
    byId(id).remove();
  } else {
    draw(items);
  }
}

function showPage(data) {
  Object.assign(
      Chart.defaults,
      {animation: false, maintainAspectRatio: false, color: '#5d6878', borderColor: '#e9ecf0'});
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  Chart.defaults.plugins.legend.align = 'end';
  Chart.defaults.plugins.legend.labels.boxWidth = 12;
  const byKey = Object.fromEntries(data.tables.map((table) => [table.key, table]));
  showHeading(byKey);
  byId('answers').append(...data.answers.map(answerNode));
  byId('warnings').append(...data.warnings.map((text) => element('p', 'warning', text)));
  showTables(data.tables, byKey);
  showPanel('empty', data.whyEmpty, (reasons) => {
    byId('empty').append(...reasons.map((text) => element('p', 'faint', text)));
  });

  const axis = new TimeAxis(data.start, data.end);
  const {lanes, leftOut} = data.timeline;
  if (leftOut > 0) byId('lanes-note').append(` ${countText(leftOut, 'less busy stream')} left out.`);
  showPanel('timeline-panel', lanes, () => drawTimeline(lanes, axis));
  showPanel('memory-panel', data.memory, (devices) => {
    const {model} = new MemoryPanel(devices, axis);
    // Device work may go on long after the last allocation.
    if (lanes.length === 0) axis.zoomIfBrief(...model.activeTime());
  });
  showPanel('roofline-panel', data.roofline, drawRoofline);
  document.body.dataset.drawnAfterMs = Math.round(performance.now());
}

showPage(JSON.parse(byId('data').textContent));
