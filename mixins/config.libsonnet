{
  _config+:: {
    // Label matchers that find truelag's targets, in every alert and panel.
    selector: 'job=~".*truelag.*"',
    // Labels that tell apart two exporters of one topology. Alerts drop them, so a redundant pair
    // pages once, and a rescheduled pod does not restart an alert's timer.
    exporterLabels: ['instance', 'pod'],
    // Labels that tell apart two topologies of one name. Add 'cluster' or 'namespace' if yours do.
    fleetLabels: ['job'],
    // %s becomes the alert's name in lower case. The default is the copy that the packages install.
    runbookURL: 'file:///usr/share/doc/truelag/docs/alerts.md#%s',

    // A topology's alert_lag takes the place of this.
    lagHighSeconds: 30,
    // Under this, a replica is not called behind. For a topology with alert_lag, it changes in proportion.
    lagNoticeableSeconds: 5,
    binlogHeadroomSeconds: 3600,
    // The share of its ideal QPS under which a lagging pipeline is its own bottleneck.
    pipelineEfficiency: 0.5,
    // How long a pipeline's copy may make no progress.
    copyStalledSeconds: 300,

    slo: {
      // One of the limits that truelag counts: '0.1', '0.5', '1', '5' or '30' seconds.
      limit: '5',
      // The share of time in which a replica should be known to be within that limit.
      objective: 0.999,
      // Whether prometheusAlerts has TruelagLagBudgetBurn, which needs the recording rules of prometheusRules.
      alert: false,
      severity: 'warning',
    },

    // How long the last reading stands in for failed scrapes. At least twice the scrape interval.
    scrapeGap: '2m',
    // The window of rates. At least four times the scrape interval.
    rateWindow: '5m',
    // How long replicas may go on catching up, without a page of their own, after their source has.
    upstreamGrace: '5m',

    // How long each condition must hold. Keep the causes (stopped, stalled) at or under the
    // symptom (lag), so that the page which arrives first is the one that says more.
    pendingFor: {
      TruelagLagHigh: '2m',
      TruelagReplicationStopped: '1m',
      TruelagReplicationStalled: '2m',
      TruelagReplicaDetached: '1m',
      TruelagPipelineFailed: '30s',
      TruelagBinlogHeadroomLow: '2m',
      TruelagExporterDown: '2m',
      TruelagLagUnknown: '5m',
      TruelagCopyStalled: '5m',
      TruelagServerUnreachable: '3m',
      TruelagFallingBehind: '5m',
      TruelagHeartbeatStale: '5m',
      TruelagDiscoveryFailing: '10m',
      TruelagNoServers: '5m',
      TruelagServerNotWatched: '15m',
      TruelagErrantTransactions: '5m',
      TruelagLostTransactions: '1m',
      TruelagSemiSyncFallback: '3m',
      TruelagPipelineBottleneck: '10m',
      TruelagLagBudgetBurn: '2m',
      TruelagThrottleShut: '15m',
    },

    // Merged into the Alertmanager route.
    routeTiming: { group_wait: '30s', group_interval: '5m', repeat_interval: '4h' },
    // The integrations of each Alertmanager receiver, such as { pagerduty_configs: [...] }.
    receivers: { page: {}, ticket: {}, info: {} },

    dashboardTags: ['truelag'],
    dashboardRefresh: '30s',
  },
}
