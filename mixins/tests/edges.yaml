rule_files: [../generated/alerts.yaml]
evaluation_interval: 30s

tests:
  - name: a change of cause does not restart the wait, and the page names the latest
    interval: 1m
    input_series:
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="db2", channel="eu"}', values: 60x5}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="db2", channel="eu", cause="big_transaction"}', values: 1 stale}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="db2", channel="eu", cause="slow_apply"}', values: _ 1x4}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="db2", cause="none"}', values: 1x5}
    alert_rule_test:
      - alertname: TruelagLagHigh
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: truelag, topology: shop, server: db2, channel: eu}
            exp_annotations:
              summary: A replica is far behind its origin.
              description: "shop/db2 (channel eu) is at least 1m 0s behind, beyond any configured delay. Cause: slow_apply."
              cause: slow_apply
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelaglaghigh

  - name: a name with quotes and braces stays a name
    interval: 1m
    input_series:
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="a\"} or {{b}}", state="stopped"}', values: 1x5}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="a\"} or {{b}}", cause="thread_stopped"}', values: 1x5}
    alert_rule_test:
      - alertname: TruelagReplicationStopped
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: truelag, topology: shop, server: 'a"} or {{b}}'}
            exp_annotations:
              summary: Replication has stopped.
              description: 'Replication on shop/a"} or {{b}} has stopped. Cause: thread_stopped.'
              cause: thread_stopped
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagreplicationstopped

  - name: the floor pages when lag is unknown, and a configured delay never does
    interval: 1m
    input_series:
      - {series: 'truelag_lag_floor_seconds{job="truelag", topology="shop", server="unknown"}', values: 60x10}
      - {series: 'truelag_lag_floor_seconds{job="truelag", topology="shop", server="delayed"}', values: 3600x10}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="delayed"}', values: 0x10}
      - {series: 'truelag_lag_floor_seconds{job="truelag", topology="shop", server="delayed-unknown"}', values: 3600x10}
      - {series: 'truelag_configured_delay_seconds{job="truelag", topology="shop", server="delayed-unknown"}', values: 3600 stale}
      - {series: 'truelag_lag_floor_seconds{job="truelag", topology="shop", server="delayed-late"}', values: 3700x10}
      - {series: 'truelag_configured_delay_seconds{job="truelag", topology="shop", server="delayed-late"}', values: 3600x10}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagLagHigh"})
        eval_time: 10m
        exp_samples: [{labels: '{server="unknown"}', value: 1}, {labels: '{server="delayed-late"}', value: 1}]

  - name: a failed scrape and a new pod neither resolve a page nor restart its wait
    interval: 30s
    input_series:
      - {series: 'truelag_excess_lag_seconds{job="truelag", instance="old", pod="a", topology="shop", server="db2"}', values: 60 60 stale}
      - {series: 'truelag_excess_lag_seconds{job="truelag", instance="new", pod="b", topology="shop", server="db2"}', values: _x4 60x3 stale _ 60x10}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="TruelagLagHigh", alertstate="firing"}[10m])
        eval_time: 10m
        exp_samples:
          - labels: '{alertname="TruelagLagHigh", alertstate="firing", severity="critical", job="truelag", topology="shop", server="db2"}'
            value: 17

  - name: of two exporters one witness pages once, and one that can see dispels a doubt
    interval: 1m
    input_series:
      - {series: 'truelag_excess_lag_seconds{job="truelag", instance="a", topology="shop", server="db2"}', values: 60x10}
      - {series: 'truelag_excess_lag_seconds{job="truelag", instance="b", topology="shop", server="db2"}', values: 61x10}
      - {series: 'truelag_replica_state{job="truelag", instance="a", topology="shop", server="db3", state="unknown"}', values: 1x10}
      - {series: 'truelag_replica_state{job="truelag", instance="b", topology="shop", server="db3", state="unknown"}', values: 0x10}
      - {series: 'truelag_server_up{job="truelag", instance="a", topology="shop", server="db3"}', values: 0x10}
      - {series: 'truelag_server_up{job="truelag", instance="b", topology="shop", server="db3"}', values: 1x10}
      - {series: 'up{job="truelag", instance="a"}', values: 1x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 10m
        exp_samples: [{labels: '{alertname="TruelagLagHigh"}', value: 1}]

  - name: no target at all pages too
    interval: 1m
    input_series:
      - {series: 'up{job="truelag", instance="a"}', values: 1 stale}
    alert_rule_test:
      - alertname: TruelagExporterDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: truelag is down, so replication is not watched.
              description: Prometheus has no truelag target.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagexporterdown
