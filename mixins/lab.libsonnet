// The mixin with minutes turned into seconds, for the demo and the tests.
(import 'mixin.libsonnet') {
  local webhook = { webhook_configs: [{ url: 'http://webhook.invalid' }] },

  _config+:: {
    lagHighSeconds: 3,
    lagNoticeableSeconds: 1,
    scrapeGap: '7s',
    rateWindow: '5s',
    upstreamGrace: '10s',
    pendingFor: { [name]: '10s' for name in std.objectFields(super.pendingFor) } + {
      TruelagLagHigh: '2s',
      TruelagReplicationStopped: '2s',
      TruelagReplicationStalled: '2s',
      TruelagReplicaDetached: '2s',
      TruelagPipelineFailed: '1s',
      TruelagExporterDown: '30s',
    },
    routeTiming+: { group_wait: '2s', group_interval: '1s' },
    receivers: { page: webhook, ticket: webhook, info: webhook },
  },
}
