// The few pieces of Grafana's dashboard model that truelag uses, so that the mixin needs no library.
local datasource = { type: 'prometheus', uid: '${datasource}' };

local panel(type, title, description, unit, targets) = {
  type: type,
  title: title,
  description: description,
  datasource: datasource,
  targets: std.mapWithIndex(function(i, target) target { refId: std.char(std.codepoint('A') + i) }, targets),
  fieldConfig: { defaults: { unit: unit }, overrides: [] },
};

local legend = { showLegend: true, displayMode: 'list', placement: 'bottom', calcs: [] };
local reduceOptions = { calcs: ['lastNotNull'], fields: '', values: false };

// Shares each line's width among its panels, and stacks the lines.
local layOut(lines) = std.foldl(
  function(done, line)
    local width = 24 / std.length(line.panels);
    {
      y: done.y + line.height,
      panels: done.panels + std.mapWithIndex(
        function(i, p) p { id: std.length(done.panels) + i + 1, gridPos: { x: i * width, y: done.y, w: width, h: line.height } },
        line.panels
      ),
    },
  lines,
  { y: 0, panels: [] }
).panels;

// The links to the other dashboards name each variable that they pass on.
// Grafana's includeVars would also pass topology=All, to dashboards that have no All.
local links(from, variables) =
  local topology = [v for v in variables if v.name == 'topology' && !std.objectHas(v, 'includeAll')];
  local passed = ['datasource', 'job'] + [v.name for v in topology];
  [
    {
      type: 'link',
      title: to,
      url: '/d/truelag-%s?%s' % [std.asciiLower(to), std.join('&', ['${%s:queryparam}' % name for name in passed])],
      tags: [],
      icon: 'dashboard',
      tooltip: '',
      asDropdown: false,
      targetBlank: false,
      includeVars: false,
      keepTime: true,
    }
    for to in ['Fleet', 'Replica', 'Pipeline']
    if to != from
  ];

{
  // Gives a label a value where it has none. For a missing label, Grafana shows nothing in a panel, and its name in an annotation.
  orElse(expr, label, value):: 'label_replace(%s, "%s", "%s", "%s", "")' % [expr, label, value, label],

  query(expr, legend):: { datasource: datasource, expr: expr, legendFormat: legend, range: true },
  instant(expr, legend=''):: { datasource: datasource, expr: expr, legendFormat: legend, range: false, instant: true },

  // Gaps stay gaps: an unknown figure has no series, and must not be drawn as a line or a zero.
  timeseries(title, description, unit, targets):: panel('timeseries', title, description, unit, targets) {
    fieldConfig+: { defaults+: {
      color: { mode: 'palette-classic' },
      custom: { drawStyle: 'line', lineWidth: 2, fillOpacity: 0, showPoints: 'never', spanNulls: false, axisSoftMin: 0 },
    } },
    options: { legend: legend, tooltip: { mode: 'multi', sort: 'desc' } },
  },
  stacked:: { fieldConfig+: { defaults+: { custom+: { fillOpacity: 40, lineWidth: 1, stacking: { mode: 'normal', group: 'A' } } } } },

  stat(title, description, unit, expr, legend=''):: panel('stat', title, description, unit, [$.instant(expr, legend)]) {
    fieldConfig+: { defaults+: { noValue: 'unknown', thresholds: $.steps([]) } },
    options: {
      reduceOptions: reduceOptions,
      textMode: if legend == '' then 'value' else 'name',
      colorMode: 'value',
      graphMode: 'none',
      justifyMode: 'auto',
      orientation: 'auto',
      wideLayout: true,
      showPercentChange: false,
      percentChangeColorMode: 'standard',
    },
  },

  // One lane for each series, filled while the series exists.
  timeline(title, description, targets):: panel('state-timeline', title, description, 'none', targets) {
    fieldConfig+: { defaults+: { color: { mode: 'fixed', fixedColor: 'blue' }, custom: { fillOpacity: 80, lineWidth: 0, spanNulls: false } } },
    options: { showValue: 'never', rowHeight: 0.8, mergeValues: true, legend: legend { showLegend: false }, tooltip: { mode: 'single', sort: 'none' } },
  },

  // Merges the queries on their common labels. columns is a list of [field, heading]; the value of query A is 'Value #A'.
  table(title, description, unit, exprs, columns, sortBy):: panel('table', title, description, unit, [$.instant(e) { format: 'table' } for e in exprs]) {
    fieldConfig+: { defaults+: { custom: { align: 'auto', inspect: false, filterable: true } } },
    options: { frameIndex: 0, showHeader: true, cellHeight: 'sm' },
    transformations: [
      { id: 'merge', options: {} },
      { id: 'sortBy', options: { sort: [{ field: sortBy, desc: true }] } },
      { id: 'filterFieldsByName', options: { include: { names: [column[0] for column in columns] } } },
      { id: 'organize', options: {
        indexByName: { [columns[i][0]]: i for i in std.range(0, std.length(columns) - 1) },
        renameByName: { [column[0]]: column[1] for column in columns },
      } },
    ],
  },

  // steps is a list of [from, colour], above a plain base.
  steps(steps):: { mode: 'absolute', steps: [{ color: 'text', value: null }] + [{ value: s[0], color: s[1] } for s in steps] },
  thresholds(steps):: { fieldConfig+: { defaults+: { thresholds: $.steps(steps) } } },
  override(field, properties, match='byName'):: { fieldConfig+: { overrides+: [{
    matcher: { id: match, options: field },
    properties: [{ id: id, value: properties[id] } for id in std.objectFields(properties)],
  }] } },
  colour(name):: { color: { mode: 'fixed', fixedColor: name } },
  dashed:: { 'custom.lineStyle': { fill: 'dash', dash: [10, 10] } },

  line(height, panels):: { height: height, panels: panels },
  row(title):: $.line(1, [{ type: 'row', title: title, collapsed: false, panels: [] }]),

  variable(name, series):: {
    type: 'query',
    name: name,
    label: std.asciiUpper(name[0]) + name[1:],
    datasource: datasource,
    query: 'label_values(%s, %s)' % [series, name],
    refresh: 2,
    sort: 1,
  },
  // '.*' also matches the default channel, which has no label.
  many:: { multi: true, includeAll: true, allValue: '.*', current: { text: 'All', value: '$__all' } },

  annotation(name, colour, expr, title, text):: {
    name: name,
    datasource: datasource,
    enable: true,
    iconColor: colour,
    expr: expr,
    titleFormat: title,
    textFormat: text,
    step: '15s',
  },

  dashboard(config, name, description, variables, lines, annotations=[]):: {
    uid: 'truelag-' + std.asciiLower(name),
    title: 'truelag / ' + name,
    description: description,
    tags: config.dashboardTags,
    schemaVersion: 39,
    editable: false,
    graphTooltip: 1,
    refresh: config.dashboardRefresh,
    time: { from: 'now-1h', to: 'now' },
    links: links(name, variables),
    annotations: { list: annotations },
    templating: { list: [
      { type: 'datasource', name: 'datasource', label: 'Data source', query: 'prometheus' },
      $.variable('job', $.series(config, [])('server_up')) + $.many,
    ] + variables },
    panels: layOut(lines),
  },

  // Returns a function that selects a truelag metric within the given matchers.
  series(config, matchers):: function(metric, matcher='')
    'truelag_%s{%s}' % [metric, std.join(', ', std.filter(function(m) m != '', [config.selector] + matchers + [matcher]))],
}
