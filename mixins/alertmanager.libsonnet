// Routing and inhibition, so that one incident pages once.
{
  local c = $._config,
  local topology = c.fleetLabels + ['topology'],
  local server = topology + ['server'],
  local channel = server + ['channel'],

  local named(alerts) = ['alertname=~"Truelag(%s)"' % std.join('|', alerts)],
  local inhibit(causes, symptoms, equal) = { source_matchers: named(causes), target_matchers: named(symptoms), equal: equal },
  local lagging = ['LagHigh', 'FallingBehind', 'PipelineBottleneck', 'LagBudgetBurn'],

  alertmanagerConfig+:: {
    route: {
      receiver: 'truelag-info',
      routes: [c.routeTiming {
        matchers: ['alertname=~"Truelag.*"'],
        receiver: 'truelag-info',
        // Not by alert name: a stop, and the lag that is left once it is fixed, are one incident,
        // and so is a slow link that twenty replicas share.
        group_by: topology,
        routes: [
          { matchers: ['severity="critical"'], receiver: 'truelag-page' },
          { matchers: ['severity="warning"'], receiver: 'truelag-ticket' },
          { matchers: ['severity="none"'], receiver: 'truelag-discard' },
        ],
      }],
    },
    receivers: [c.receivers[kind] { name: 'truelag-' + kind } for kind in ['page', 'ticket', 'info']] + [{ name: 'truelag-discard' }],
    inhibit_rules: [
      inhibit(['PipelineFailed'], ['ReplicationStopped', 'ReplicationStalled', 'LagUnknown'] + lagging, server),
      inhibit(['PipelineFailed', 'ReplicationStopped'], ['CopyStalled'], server),
      inhibit(['ReplicationStopped', 'ReplicaDetached'], ['ReplicationStalled', 'LagUnknown'] + lagging, channel),
      inhibit(['UpstreamLag'], ['ReplicationStalled'] + lagging, channel),
      inhibit(['ReplicationStalled'], lagging, channel),
      inhibit(['LagHigh'], ['FallingBehind', 'LagBudgetBurn'], channel),
      inhibit(['ServerUnreachable'], ['LagUnknown', 'LagBudgetBurn'], server),
      inhibit(['ZeroLagFlapping'], ['FalseZero'], channel),
    ],
  },
}
