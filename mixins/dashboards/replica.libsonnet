local g = import 'grafana.libsonnet';

function(config)
  local scope = ['job=~"$job"', 'topology="$topology"', 'server="$server"', 'channel=~"$channel"'];
  local within(n) = g.series(config, scope[:n]);
  local m = within(4);
  local line(metric, name, matcher='') = g.query('max by (channel) (%s)' % m(metric, matcher), name + ' {{channel}}');
  local label(name, expr) = g.query('max by (channel, %s) (%s)' % [name, expr], '{{%s}} {{channel}}' % name);
  local colour(name, value) = g.override('/^%s.*/' % name, value, 'byRegexp');
  local sloLimit = 'limit="%s"' % config.slo.limit;
  local sloShare = 'sum(increase(%s[$__range])) / sum(increase(%s[$__range]))' % [m('lag_within_seconds_total', sloLimit), m('watched_seconds_total')];
  local percent = { fieldConfig+: { defaults+: { decimals: 2 } } };

  g.dashboard(config, 'Replica', 'One replica: its true lag, what other tools say, and where the time goes.', [
    g.variable('topology', within(1)('replica_state')),
    g.variable('server', within(2)('replica_state')),
    g.variable('channel', within(3)('replica_state')) + g.many,
  ], [
    g.line(4, [
      g.stat('Lag', 'The age of the oldest transaction that the origin committed and this replica has not applied.', 's', 'max(%s)' % m('lag_seconds'))
      + g.thresholds([[config.lagNoticeableSeconds, 'orange'], [config.lagHighSeconds, 'red']]),
      g.stat('State', 'Whether the replica is caught up, and if not, which way it is heading.', 'none', 'max by (state) (%s == 1)' % m('replica_state'), '{{state}}'),
      g.stat('Cause', 'What holds the replica back.', 'none', 'max by (cause) (%s)' % m('lag_cause'), '{{cause}}'),
      g.stat('Source', 'The server that it follows.', 'none', g.orElse('max by (source) (%s)' % m('replica_info'), 'source', 'not listed'), '{{source}}'),
      g.stat('Catches up in', 'At the present net rate.', 's', 'max(%s)' % m('catch_up_seconds'))
      + { fieldConfig+: { defaults+: { mappings: [{ type: 'range', options: { from: 1e9, to: null, result: { text: 'never', color: 'red' } } }] } } },
      g.stat('Errant transactions', 'Transactions that the replica has and its source lacks.', 'none', 'max(%s)' % m('errant_transactions')) + g.thresholds([[1, 'orange']]),
    ]),
    g.line(10, [
      g.timeseries('Lag, three ways', 'position is measured by truelag, heartbeat is the age of the heartbeat row, and mysql is Seconds_Behind_Source. Anomalies mark where mysql misleads.', 's', [
        label('method', m('lag_by_method_seconds')),
        line('lag_peak_seconds', 'peak of the last minute'),
      ])
      + colour('position', g.colour('blue'))
      + colour('heartbeat', g.colour('green'))
      + colour('mysql', g.colour('orange'))
      + colour('peak', g.colour('text') + g.dashed { 'custom.lineWidth': 1 }),
    ]),
    g.line(8, [
      g.timeseries('Receive against apply', 'Lag behind the direct source, split in two. Receive points to the network or the source, apply to this server.', 's', [
        line('receive_lag_seconds', 'receive'),
        line('apply_lag_seconds', 'apply'),
      ]) + g.stacked,
      g.timeseries('End to end against last hop', 'Lag above the hop comes from a server upstream. The floor remains when lag is unknown.', 's', [
        line('lag_seconds', 'from the origin'),
        line('hop_lag_seconds', 'from the source'),
        line('lag_floor_seconds', 'floor'),
        line('configured_delay_seconds', 'configured delay'),
      ]) + colour('(floor|configured)', g.dashed),
    ]),
    g.line(6, [
      g.timeline('State', 'The state over time.', [label('state', m('replica_state') + ' == 1')]),
      g.timeline('Cause', 'The cause over time.', [label('cause', m('lag_cause'))]),
    ]),
    g.row('SLO'),
    g.line(7, [
      g.stat('Within %s s' % config.slo.limit, 'The share of the time shown in which excess lag was known to be within the limit.', 'percentunit', sloShare)
      + percent + g.thresholds([[0, 'red'], [config.slo.objective, 'green']]),
      g.stat(
        'Error budget left',
        'What is left of the time that an objective of %g%% allows in the time shown. Under 0, the objective was missed.' % (100 * config.slo.objective),
        'percentunit',
        '1 - (1 - %s) / (1 - %g)' % [sloShare, config.slo.objective],
      ) + g.thresholds([[-1e9, 'red'], [0, 'orange'], [0.25, 'green']]),
      g.timeseries('Time within each limit', 'Counted at every reading, so no spike hides between two scrapes. Time with unknown lag is not within any limit.', 'percentunit', [
        g.query('sum by (limit) (rate(%s[$__rate_interval])) / on () group_left () sum(rate(%s[$__rate_interval]))' % [m('lag_within_seconds_total'), m('watched_seconds_total')], '{{limit}} s'),
      ]),
    ]),
    g.row('Distance'),
    g.line(7, [
      g.timeseries('Transactions behind', 'Transactions that are not yet applied, and those that a failover lost. Needs GTIDs.', 'short', [
        line('transactions_behind', 'behind'),
        line('lost_transactions', 'lost'),
      ]),
      g.timeseries('Binlog files behind', "Files between the source's current binlog and the one being applied.", 'none', [line('binlog_file_gap', 'files')]),
      g.timeseries('Binlog headroom', 'Time until the source may purge a binlog that this replica still needs.', 's', [line('binlog_headroom_seconds', 'headroom')]),
    ]),
    g.row('Trust'),
    g.line(7, [
      g.timeseries('Clock difference', "The replica's clock less its source's. Seconds_Behind_Source is wrong by the gap between the lines.", 's', [
        line('clock_diff_seconds', 'now'),
        line('clock_diff_at_connect_seconds', 'at connect'),
      ]),
      g.timeseries('Uncertainty', "The error bound of truelag's own figure.", 's', [line('lag_uncertainty_seconds', 'uncertainty')]),
      g.timeseries('Last error number', 'The MySQL error of each replication thread; 0 is none.', 'none', [label('thread', m('last_errno'))]),
    ]),
  ], [
    g.annotation(
      'Anomalies',
      'orange',
      g.orElse('max by (anomaly, channel) (%s == 1)' % m('anomaly'), 'channel', 'default'),
      '{{anomaly}}',
      'Seconds_Behind_Source misleads here. Channel: {{channel}}',
    ),
  ])
