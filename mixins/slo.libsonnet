// Recording rules for the share of time in which lag was within each limit, and the optional alert on them.
{
  local c = $._config,

  local windows = ['5m', '30m', '1h', '6h'],
  local recorded(window) = 'truelag:lag_within:ratio_rate' + window,
  // Redundant exporters are summed, so a pod that is replaced leaves no gap.
  local rate(metric, window) = 'sum without (%s) (rate(truelag_%s{%s}[%s]))' % [std.join(', ', c.exporterLabels), metric, c.selector, window],
  local badShare(window) = '1 - max without (limit) (%s{%s, limit="%s"})' % [recorded(window), c.selector, c.slo.limit],
  // The long window says that much of the budget is gone, and the short one that it is still going.
  local burns(long, short, factor) =
    local threshold = '%g * (1 - %g)' % [factor, c.slo.objective];
    '(%s > %s and %s > %s %s)' % [badShare(long), threshold, badShare(short), threshold, $.unlessMaintenanceWithin(short)],

  prometheusRules+:: {
    groups+: [{
      name: 'truelag-slo',
      rules: [
        {
          record: recorded(window),
          expr: '%s\n/ ignoring (limit) group_left () (%s > 0)\n' % [rate('lag_within_seconds_total', window), rate('watched_seconds_total', window)],
        }
        for window in windows
      ],
    }],
  },

  sloAlerts:: {
    groups: [{
      name: 'truelag-slo-alert',
      rules: [{
        alert: 'TruelagLagBudgetBurn',
        // At these rates, 30 days' budget loses 2% in an hour, or 5% in six hours.
        expr: std.lines([burns('1h', '5m', 14.4), 'or ' + burns('6h', '30m', 6)]),
        'for': c.pendingFor.TruelagLagBudgetBurn,
        labels: { severity: c.slo.severity },
        annotations: {
          summary: 'A replica is using up the error budget of its lag SLO.',
          description: '{{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }}' +
                       ' was not known to be within %s s for {{ $value | humanizePercentage }} of the last hours.' % c.slo.limit,
          runbook_url: c.runbookURL % 'truelaglagbudgetburn',
        },
      }],
    }],
  },
  prometheusAlerts+:: { groups+: if c.slo.alert then $.sloAlerts.groups else [] },
}
