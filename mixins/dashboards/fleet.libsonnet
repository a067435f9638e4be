local g = import 'grafana.libsonnet';

function(config)
  local m = g.series(config, ['job=~"$job"', 'topology=~"$topology"']);
  local replica = 'topology, server, channel';
  local each(expr, also='') = 'max by (%s%s) (%s)' % [replica, also, expr];
  // A count of none is 0 only while truelag reports at all.
  local count(expr) = 'count(%s) or 0 * count(%s)' % [expr, m('server_up')];
  local inState(states) = count(each(m('replica_state', 'state=~"%s"' % states)) + ' == 1');
  local lagSteps = [[config.lagNoticeableSeconds, 'orange'], [config.lagHighSeconds, 'red']];
  local states = [['caught_up', 'green'], ['catching_up', 'yellow'], ['falling_behind', 'orange'], ['unknown', 'purple'], ['stalled', 'red'], ['stopped', 'red']];
  local link(dashboard, variable, field) = {
    title: 'Open the %s dashboard' % dashboard,
    url: '/d/truelag-%s?${__url_time_range}&${datasource:queryparam}&${job:queryparam}&var-topology=${__data.fields.Topology}&var-%s=${__data.fields.%s}' % [dashboard, variable, field],
  };
  // One number to sort by: the state's place in the list above, and within a state the lag.
  local badness = '(%s) + (%s or 0 * %s)' % [
    each(std.join(' or ', ['%de9 * (%s == 1)' % [i, m('replica_state', 'state="%s"' % states[i][0])] for i in std.range(0, std.length(states) - 1)])),
    each(m('lag_floor_seconds')),
    each(m('replica_state')),
  ];

  g.dashboard(config, 'Fleet', 'Every replica and pipeline, worst first.', [
    g.variable('topology', g.series(config, ['job=~"$job"'])('server_up')) + g.many,
  ], [
    g.line(4, [
      g.stat('Worst lag', 'The highest lag of any replica, less its configured delay.', 's', 'max(%s)' % m('excess_lag_seconds')) + g.thresholds(lagSteps),
      g.stat('Caught up', 'Replicas that have applied all that their origin committed.', 'none', inState('caught_up')) + g.thresholds([[1, 'green']]),
      g.stat('Behind', 'Replicas that are applying a backlog, whether it grows or shrinks.', 'none', inState('catching_up|falling_behind')) + g.thresholds([[1, 'orange']]),
      g.stat('Stopped or stalled', 'Replicas that apply nothing.', 'none', inState('stopped|stalled')) + g.thresholds([[1, 'red']]),
      g.stat('Unknown', 'Replicas whose lag cannot be measured. They are not counted as healthy.', 'none', inState('unknown')) + g.thresholds([[1, 'purple']]),
      g.stat('Servers unreachable', 'Servers that truelag cannot read.', 'none', count('max by (topology, server) (%s) == 0' % m('server_up'))) + g.thresholds([[1, 'red']]),
    ]),
    g.line(10, [
      g.table('Replicas', 'Stopped, stalled and unknown replicas first, then by lag. A name leads to its dashboard.', 's', [
        each(m('lag_seconds')),
        each(m('lag_by_method_seconds', 'method="mysql"')),
        each(m('replica_state') + ' == 1', ', state'),
        each(m('lag_cause'), ', cause'),
        each(m('replica_info'), ', source'),
        badness,
      ], [
        ['topology', 'Topology'],
        ['server', 'Replica'],
        ['channel', 'Channel'],
        ['source', 'Source'],
        ['state', 'State'],
        ['cause', 'Cause'],
        ['Value #A', 'Lag'],
        ['Value #B', 'Seconds_Behind'],
      ], sortBy='Value #F')
      + g.override('Replica', { links: [link('replica', 'server', 'Replica')] })
      + g.override('Lag', { noValue: 'unknown', thresholds: g.steps(lagSteps), 'custom.cellOptions': { type: 'color-text' } })
      + g.override('Seconds_Behind', { noValue: 'NULL' })
      + g.override('State', {
        'custom.cellOptions': { type: 'color-text' },
        mappings: [{ type: 'value', options: { [s[0]]: { text: std.strReplace(s[0], '_', ' '), color: s[1] } for s in states } }],
      }),
    ]),
    g.line(8, [
      g.timeseries('Lag', 'The ten replicas furthest behind at each moment, less their configured delay.', 's', [
        g.query('topk(10, %s)' % each(m('excess_lag_seconds')), '{{topology}}/{{server}} {{channel}}'),
      ]),
      g.timeseries('Misleading replicas', 'Replicas whose Seconds_Behind_Source cannot be trusted, by the reason.', 'none', [
        g.query('sum by (anomaly) (%s)' % each(m('anomaly'), ', anomaly'), '{{anomaly}}'),
      ]) + g.stacked,
    ]),
    g.row('Pipelines'),
    g.line(6, [
      g.table('Pipelines', 'Each pipeline with its rate and backlog. A name leads to its dashboard.', 'short', [
        'max by (topology, pipeline) (sum without (operation) (rate(%s[$__rate_interval])))' % m('pipeline_rows_applied_total'),
        'max by (topology, pipeline) (%s)' % m('pipeline_ideal_qps'),
        'max by (topology, pipeline) (%s)' % m('pipeline_queue_rows'),
        'max by (topology, pipeline, state) (%s == 1)' % m('pipeline_state', 'state!="standby"'),
      ], [['topology', 'Topology'], ['pipeline', 'Pipeline'], ['state', 'State'], ['Value #A', 'QPS'], ['Value #B', 'Ideal QPS'], ['Value #C', 'Queued rows']], sortBy='Value #C')
      + g.override('Pipeline', { links: [link('pipeline', 'pipeline', 'Pipeline')] }),
    ]),
    g.row('Load and throttle'),
    g.line(8, [
      g.timeseries('Threads running', 'The ten busiest servers. The throttle refuses work while the origin is over its watermark.', 'none', [
        g.query('topk(10, max by (topology, server) (%s))' % m('server_threads_running'), '{{topology}}/{{server}}'),
      ]),
      g.timeseries('Throttle checks', 'Clients that asked whether they may go on, by the answer.', 'reqps', [
        g.query('sum by (result) (rate(%s[$__rate_interval]))' % m('throttle_checks_total'), '{{result}}'),
      ]) + g.stacked,
    ]),
    g.row('Binlog of the origin (needs inspect: true)'),
    g.line(8, [
      g.timeseries('Parallelism', 'The speed-up that 16 applier workers could reach. Near 1, more workers cannot help.', 'suffix:x', [
        g.query('max by (topology, server) (%s)' % m('binlog_parallelism', 'workers="16"'), '{{topology}}/{{server}}'),
      ]),
      g.timeseries('Hottest row', "One row's share of all changes. truelag binlog shows its key.", 'percentunit', [
        g.query('max by (topology, server) (%s)' % m('binlog_hottest_row_ratio'), '{{topology}}/{{server}}'),
      ]),
      g.timeseries('Largest transaction', 'The most binlog that one transaction wrote.', 'bytes', [
        g.query('max by (topology, server) (%s)' % m('binlog_largest_transaction_bytes'), '{{topology}}/{{server}}'),
      ]),
    ]),
  ])
