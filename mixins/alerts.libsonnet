{
  local c = $._config,

  local series(metric, matcher='') = 'truelag_%s{%s}' % [metric, std.join(', ', std.filter(function(m) m != '', [c.selector, matcher]))],
  local recent(metric, matcher='', window=c.scrapeGap) = 'last_over_time(%s[%s])' % [series(metric, matcher), window],
  local without(labels) = 'without (%s)' % std.join(', ', c.exporterLabels + labels),
  // Of redundant exporters, one is enough to witness a fault (max), and to dispel a doubt (min).
  local max(expr, drop=[]) = 'max %s (%s)' % [without(drop), expr],
  local min(expr, drop=[]) = 'min %s (%s)' % [without(drop), expr],
  local state(name) = max(recent('replica_state', 'state="%s"' % name), ['state']) + ' == 1',
  local cause(name, window=c.scrapeGap) = max(recent('lag_cause', 'cause="%s"' % name, window), ['cause']),
  local anomaly(name) = max(recent('anomaly', 'anomaly="%s"' % name), ['anomaly']) + ' == 1',
  local on(labels) = 'on (%s)' % std.join(', ', c.fleetLabels + labels),
  local channel = ['topology', 'server', 'channel'],
  // Only a topology that sets alert_lag has this series.
  local alertLag = 'min by (%s) (%s)' % [std.join(', ', c.fleetLabels + ['topology']), recent('alert_lag_seconds')],
  // Compares a lag with a threshold. A topology's alert_lag takes the place of lagHighSeconds, and scales the lower thresholds.
  local over(lag, seconds) =
    local scale = if seconds == c.lagHighSeconds then '' else ' * %g / %g' % [seconds, c.lagHighSeconds];
    std.join('\n', [
      '(%s > %s group_left () %s%s' % [lag, on(['topology']), alertLag, scale],
      'or %s > %g unless %s %s)' % [lag, seconds, on(['topology']), alertLag],
    ]),
  local excess = max(recent('excess_lag_seconds')),
  local leastExcess = max(std.join('\n  or ', [
    recent('excess_lag_seconds'),
    '%s - %s' % [recent('lag_floor_seconds'), recent('configured_delay_seconds', window='1d')],
    recent('lag_floor_seconds'),
  ])),
  local behind = over(excess, c.lagNoticeableSeconds),
  // The last reading stands in for a failed scrape, but not for a channel that a good scrape no longer has.
  // Otherwise the moment in which a switchover stops a replica would page after that replica has become the origin.
  local unlessEnded = 'unless %s (%s unless %s %s and %s %s)' % [
    on(channel),
    recent('replica_info'),
    on(channel),
    series('replica_info'),
    on(['topology']),
    series('server_up'),
  ],
  // A pipeline is a replica too. Its alerts carry both names, so that they inhibit each other.
  local asServer(expr) = 'label_replace(%s, "server", "$1", "pipeline", "(.*)")' % expr,

  local replica = '{{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }}',
  // Looked up when the annotation is written. As a label, a change of cause would start a new alert.
  local currentCause =
    local labels = c.fleetLabels + channel;
    '{{ with printf `truelag_lag_cause{%s}` %s | query }}{{ first . | label `cause` }}{{ else }}unknown{{ end }}' % [
      std.join(',', [l + '=%q' for l in labels]),
      std.join(' ', ['$labels.' + l for l in labels]),
    ],

  local alert(name, severity, summary, description, expr) = {
    alert: name,
    expr: std.lines(expr),
    [if std.objectHas(c.pendingFor, name) then 'for']: c.pendingFor[name],
    labels: { severity: severity },
    annotations: { summary: summary, description: description, runbook_url: c.runbookURL % std.asciiLower(name) },
  },
  local withCause = { annotations+: { cause: currentCause, description+: ' Cause: %s.' % currentCause } },

  local replicaPages = [
    alert(
      'TruelagLagHigh',
      'critical',
      'A replica is far behind its origin.',
      replica + ' is at least {{ $value | humanizeDuration }} behind, beyond any configured delay.',
      [over(leastExcess, c.lagHighSeconds), unlessEnded],
    ) + withCause,
    alert(
      'TruelagReplicationStopped',
      'critical',
      'Replication has stopped.',
      'Replication on %s has stopped.' % replica,
      [state('stopped'), unlessEnded],
    ) + withCause,
    alert(
      'TruelagReplicationStalled',
      'critical',
      'Replication is running but makes no progress.',
      replica + ' is behind and applies nothing, though its threads run.',
      [
        state('stalled'),
        'unless ' + cause('configured_delay'),
        'unless %s <= %s group_left () %s' % [excess, on(['topology']), alertLag],
        unlessEnded,
      ],
    ) + withCause,
    alert(
      'TruelagReplicaDetached',
      'critical',
      'A replica has lost its replication channel.',
      replica + ' no longer has a source, so its data is going stale.',
      [
        // A cause has no series with the value 0, so only another cause shows that it is over.
        max('%s unless ignoring (cause) %s' % [recent('lag_cause', 'cause="detached"'), series('lag_cause', 'cause!="detached"')], ['cause']),
        unlessEnded,
      ],
    ),
    alert(
      'TruelagPipelineFailed',
      'critical',
      'A pipeline has stopped on an error.',
      'Pipeline %s has stopped on an error that a retry cannot fix.' % replica,
      [asServer(max(recent('pipeline_state', 'state="failed"'), ['state']) + ' == 1')],
    ),
  ],

  local otherPages = [
    alert(
      'TruelagBinlogHeadroomLow',
      'critical',
      'A source will soon purge binlogs that a replica still needs.',
      'In {{ $value | humanizeDuration }} the source of %s may purge a binlog that it still needs.' % replica,
      [
        '%s < %g' % [min(recent('binlog_headroom_seconds')), c.binlogHeadroomSeconds],
        'unless %s <= %g' % [max(recent('lag_seconds')), c.lagNoticeableSeconds],
        unlessEnded,
      ],
    ),
    alert(
      'TruelagExporterDown',
      'critical',
      'truelag is down, so replication is not watched.',
      '{{ with $labels.instance }}Prometheus cannot scrape truelag at {{ . }}{{ else }}Prometheus has no truelag target{{ end }}.',
      ['up{%s} == 0' % c.selector, 'or absent(up{%s})' % c.selector],
    ),
  ],

  local warnings = [
    alert(
      'TruelagLagUnknown',
      'warning',
      "A replica's lag cannot be measured.",
      'The lag of %s is unknown.' % replica,
      [
        min(recent('replica_state', 'state="unknown"'), ['state']) + ' == 1',
        'unless %s %s' % [on(['topology', 'server']), asServer(min(recent('pipeline_copy_progress_ratio')) + ' < 1')],
      ],
    ) + withCause,
    alert(
      'TruelagCopyStalled',
      'warning',
      "A pipeline's copy makes no progress.",
      'The copy of pipeline %s has made no progress for {{ $value | humanizeDuration }}.' % replica,
      [asServer('%s > %g' % [min(recent('pipeline_copy_idle_seconds')), c.copyStalledSeconds])],
    ),
    alert(
      'TruelagServerUnreachable',
      'warning',
      'truelag cannot read a server.',
      'truelag gets no readings from %s.' % replica,
      [max(recent('server_up')) + ' == 0'],
    ),
    alert(
      'TruelagFallingBehind',
      'warning',
      "A replica's lag keeps growing.",
      replica + ' is {{ $value | humanizeDuration }} behind and losing ground.',
      [behind, 'and %s > 0.5' % max('avg_over_time(%s[%s])' % [series('replica_state', 'state="falling_behind"'), c.scrapeGap], ['state'])],
    ) + withCause,
    alert(
      'TruelagHeartbeatStale',
      'warning',
      'The heartbeat has stopped on the origin.',
      'Nothing updates the heartbeat row of {{ $labels.topology }}. Tools that read it report lag that is not there.',
      [min(recent('heartbeat_stale')) + ' == 1'],
    ),
    alert(
      'TruelagDiscoveryFailing',
      'warning',
      'Discovery fails, so a new server may not be watched.',
      'Discovery by {{ $labels.mechanism }} fails for {{ $labels.topology }}. truelag goes on with the last good list.',
      [min(recent('discovery_failing')) + ' == 1'],
    ),
    alert(
      'TruelagNoServers',
      'warning',
      'Discovery has found no server.',
      'truelag watches no server of {{ $labels.topology }}.',
      [max(recent('discovered_servers'), ['mechanism']), 'unless %s %s' % [on(['topology']), recent('server_up')]],
    ),
    alert(
      'TruelagServerNotWatched',
      'warning',
      'Discovery has heard of a server that truelag cannot watch.',
      '{{ $labels.topology }} has servers that are not watched: {{ $value }} ({{ $labels.reason }}).',
      // A server that is not listed or not allowed may have been left out on purpose.
      [min(recent('unwatched_servers', 'reason=~"unreachable|over_limit"')) + ' > 0'],
    ),
    alert(
      'TruelagErrantTransactions',
      'warning',
      'A replica has transactions that its source lacks.',
      replica + ' has {{ $value }} transactions that its source lacks. It is not safe to promote.',
      [max(recent('errant_transactions')) + ' > 0'],
    ),
    alert(
      'TruelagLostTransactions',
      'warning',
      'A failover left transactions behind.',
      '{{ $value }} transactions that the old source committed never reached %s.' % replica,
      [max(recent('lost_transactions')) + ' > 0'],
    ),
    alert(
      'TruelagSemiSyncFallback',
      'warning',
      'Semi-sync has fallen back to asynchronous.',
      replica + ' commits without waiting for a replica, so a failover may lose transactions.',
      [
        min(recent('semi_sync_active')) + ' == 0',
        // A replica often has semi-sync on only for the day that it is promoted.
        'and %s %s' % [on(['topology', 'server']), recent('server_info', 'role="origin"')],
      ],
    ),
    alert(
      'TruelagPipelineBottleneck',
      'warning',
      'A pipeline is behind, and its target is not the limit.',
      'Pipeline %s is behind while it applies only {{ $value | humanizePercentage }} of what its target could take.' % replica,
      [
        'label_replace(',
        '  ' + max('sum without (operation) (rate(%s[%s]))' % [series('pipeline_rows_applied_total'), c.rateWindow]),
        '  / ' + max('avg_over_time(%s[%s])' % [series('pipeline_ideal_qps'), c.rateWindow]),
        '  < %g, "server", "$1", "pipeline", "(.*)")' % c.pipelineEfficiency,
        'and ignoring (pipeline, channel) ' + behind,
      ],
    ),
  ],

  local checks(matcher='') = 'sum %s (rate(%s[%s]))' % [without(['result']), series('throttle_checks_total', matcher), c.rateWindow],
  local notices = [
    alert(
      'TruelagFalseZero',
      'info',
      'Seconds_Behind_Source says 0 while the replica is behind.',
      replica + ' reports no lag, but has not received all that its source committed.',
      [anomaly('false_zero')],
    ),
    alert(
      'TruelagZeroLagFlapping',
      'info',
      'Seconds_Behind_Source flaps between 0 and the real lag.',
      replica + ' keeps draining its relay log and reporting 0, while it waits for more from its source.',
      [anomaly('zero_flapping')],
    ),
    alert(
      'TruelagBigTransactionJump',
      'info',
      'A big transaction made Seconds_Behind_Source jump.',
      replica + ' met a long transaction, which Seconds_Behind_Source counts from its start and not from its commit.',
      [anomaly('big_transaction_jump')],
    ),
    alert(
      'TruelagClockSkew',
      'info',
      'A clock has moved, so Seconds_Behind_Source is off.',
      'The clocks of %s and its source have moved apart since it connected.' % replica,
      [anomaly('clock_skew')],
    ),
    alert(
      'TruelagThrottleShut',
      'info',
      'The throttle refuses nearly every check.',
      'The throttle of {{ $labels.topology }} refuses {{ $value | humanizePercentage }} of checks, so the jobs that ask make no progress.',
      [checks('result!="ok"'), '/ %s > 0.95' % checks()],
    ),
  ],

  // Alertmanager can only match equal labels, so it cannot see that one replica follows another.
  // This alert does the join. It reads ALERTS, so it stands after the pages and in their group.
  local sourcePages = 'alertname=~"%s"' % std.join('|', [rule.alert for rule in replicaPages]),
  local upstream = alert(
    'TruelagUpstreamLag',
    'none',
    'A replica is behind because its source is, and that source has a page of its own.',
    replica + ' is waiting for its source.',
    [
      cause('upstream', c.upstreamGrace),
      'and max %s (' % without(['source', 'kind', 'method']),
      '  ' + recent('replica_info'),
      '  and on (%s) label_replace(' % std.join(', ', c.fleetLabels + ['topology', 'source']),
      '    ALERTS{%s}' % sourcePages,
      '    or last_over_time(ALERTS{%s, alertstate="firing"}[%s]),' % [sourcePages, c.upstreamGrace],
      '    "source", "$1", "server", "(.*)"))',
    ],
  ),

  prometheusAlerts+:: {
    groups+: [{ name: 'truelag', rules: replicaPages + otherPages + warnings + notices + [upstream] }],
  },
}
