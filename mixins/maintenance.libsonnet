// Takes servers in maintenance out of the alerts that have been defined so far.
{
  local c = $._config,

  _config+:: {
    // The alerts that fire in spite of a maintenance. A binlog that has been purged does not come back when the work is done.
    alertsInMaintenance: ['TruelagBinlogHeadroomLow'],
  },

  // Of redundant exporters, one that has heard of the maintenance is enough.
  local unlessSet(metric, labels, over) =
    'unless on (%s) %s == 1' % [std.join(', ', c.fleetLabels + labels), over % ('truelag_%s{%s}' % [metric, c.selector])],
  local lastScrape = 'last_over_time(%%s[%s])' % c.scrapeGap,
  local unlessOwn(over) = unlessSet('maintenance', ['topology', 'server'], over),
  local unlessUpstream(over) = unlessSet('upstream_maintenance', ['topology', 'server', 'channel'], over),

  // For an alert that looks back over a window, and would still see a maintenance that has ended.
  unlessMaintenanceWithin(window)::
    local ever = 'max_over_time(%%s[%s])' % window;
    '%s %s' % [unlessOwn(ever), unlessUpstream(ever)],

  // These are about no one server, or reach nobody.
  local untouched = ['TruelagExporterDown', 'TruelagHeartbeatStale', 'TruelagNoServers', 'TruelagThrottleShut', 'TruelagUpstreamLag'],
  // Only these can follow from the maintenance of a server further up.
  local symptoms = [
    'TruelagLagHigh',
    'TruelagReplicationStalled',
    'TruelagLagUnknown',
    'TruelagFallingBehind',
    'TruelagPipelineBottleneck',
    'TruelagFalseZero',
    'TruelagZeroLagFlapping',
    'TruelagBigTransactionJump',
  ],
  local outsideMaintenance(rule) =
    local conditions = [unlessOwn(lastScrape)] + if std.member(symptoms, rule.alert) then [unlessUpstream(lastScrape)] else [];
    if std.member(untouched + c.alertsInMaintenance, rule.alert) then rule
    else rule { expr: std.lines(['(%s)' % std.rstripChars(rule.expr, '\n')] + conditions) },

  prometheusAlerts+:: {
    groups: [group { rules: std.map(outsideMaintenance, group.rules) } for group in super.groups],
  },
}
