# Each group has four subjects, one sample a minute: "fires" stays bad, "quiet" is never bad enough,
# "recovers" turns good after 20 minutes, and "missing" loses its series then. So nothing fires before
# the alert's wait is over, three fire at 20 minutes, and one at 30.
rule_files: [../generated/alerts.yaml]
evaluation_interval: 30s

tests:
  - name: TruelagLagHigh
    interval: 1m
    input_series:
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="fires"}', values: 90x30}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="quiet"}', values: 30x30}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="recovers"}', values: 90x20 0x9}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="missing"}', values: 90x20 stale}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="fires", cause="slow_receive"}', values: 1x30}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagLagHigh", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagLagHigh, eval_time: 1m30s}
      - alertname: TruelagLagHigh
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: truelag, topology: shop, server: fires}
            exp_annotations:
              summary: A replica is far behind its origin.
              description: "shop/fires is at least 1m 30s behind, beyond any configured delay. Cause: slow_receive."
              cause: slow_receive
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelaglaghigh

  - name: TruelagReplicationStopped
    interval: 1m
    input_series:
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="fires", state="stopped"}', values: 1x30}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="quiet", state="stopped"}', values: 0x30}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="recovers", state="stopped"}', values: 1x20 0x9}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="missing", state="stopped"}', values: 1x20 stale}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="fires", cause="apply_error"}', values: 1x30}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagReplicationStopped", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagReplicationStopped, eval_time: 30s}
      - alertname: TruelagReplicationStopped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: truelag, topology: shop, server: fires}
            exp_annotations:
              summary: Replication has stopped.
              description: "Replication on shop/fires has stopped. Cause: apply_error."
              cause: apply_error
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagreplicationstopped

  - name: TruelagReplicationStalled
    interval: 1m
    input_series:
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="fires", state="stalled"}', values: 1x30}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="quiet", state="stalled"}', values: 1x30}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="recovers", state="stalled"}', values: 1x20 0x9}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="missing", state="stalled"}', values: 1x20 stale}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="fires", cause="lock_wait"}', values: 1x30}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="quiet", cause="configured_delay"}', values: 1x30}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagReplicationStalled", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagReplicationStalled, eval_time: 1m30s}
      - alertname: TruelagReplicationStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: truelag, topology: shop, server: fires}
            exp_annotations:
              summary: Replication is running but makes no progress.
              description: "shop/fires is behind and applies nothing, though its threads run. Cause: lock_wait."
              cause: lock_wait
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagreplicationstalled

  - name: TruelagReplicaDetached
    interval: 1m
    input_series:
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="fires", cause="detached"}', values: 1x30}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="quiet", cause="none"}', values: 1x30}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="recovers", cause="detached"}', values: 1x20 stale}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="recovers", cause="none"}', values: _x21 1x9}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="missing", cause="detached"}', values: 1x20 stale}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagReplicaDetached", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagReplicaDetached, eval_time: 30s}
      - alertname: TruelagReplicaDetached
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: truelag, topology: shop, server: fires}
            exp_annotations:
              summary: A replica has lost its replication channel.
              description: shop/fires no longer has a source, so its data is going stale.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagreplicadetached

  - name: TruelagPipelineFailed
    interval: 1m
    input_series:
      - {series: 'truelag_pipeline_state{job="truelag", topology="shop", pipeline="fires", state="failed"}', values: 1x30}
      - {series: 'truelag_pipeline_state{job="truelag", topology="shop", pipeline="quiet", state="failed"}', values: 0x30}
      - {series: 'truelag_pipeline_state{job="truelag", topology="shop", pipeline="recovers", state="failed"}', values: 1x20 0x9}
      - {series: 'truelag_pipeline_state{job="truelag", topology="shop", pipeline="missing", state="failed"}', values: 1x20 stale}
      - {series: 'truelag_pipeline_state{job="truelag", topology="shop", pipeline="quiet", state="retrying"}', values: 1x30}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagPipelineFailed", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagPipelineFailed, eval_time: 0s}
      - alertname: TruelagPipelineFailed
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: truelag, topology: shop, pipeline: fires, server: fires}
            exp_annotations:
              summary: A pipeline has stopped on an error.
              description: Pipeline shop/fires has stopped on an error that a retry cannot fix.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagpipelinefailed

  - name: TruelagBinlogHeadroomLow
    interval: 1m
    input_series:
      - {series: 'truelag_binlog_headroom_seconds{job="truelag", topology="shop", server="fires"}', values: 600x30}
      - {series: 'truelag_binlog_headroom_seconds{job="truelag", topology="shop", server="quiet"}', values: 600x30}
      - {series: 'truelag_binlog_headroom_seconds{job="truelag", topology="shop", server="recovers"}', values: 600x20 86400x9}
      - {series: 'truelag_binlog_headroom_seconds{job="truelag", topology="shop", server="missing"}', values: 600x20 stale}
      - {series: 'truelag_lag_seconds{job="truelag", topology="shop", server="quiet"}', values: 0x30}
      - {series: 'truelag_lag_seconds{job="truelag", topology="shop", server="recovers"}', values: 5000x30}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagBinlogHeadroomLow", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagBinlogHeadroomLow, eval_time: 1m30s}
      - alertname: TruelagBinlogHeadroomLow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: truelag, topology: shop, server: fires}
            exp_annotations:
              summary: A source will soon purge binlogs that a replica still needs.
              description: In 10m 0s the source of shop/fires may purge a binlog that it still needs.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagbinlogheadroomlow

  - name: TruelagExporterDown
    interval: 1m
    input_series:
      - {series: 'up{job="truelag", instance="fires"}', values: 0x30}
      - {series: 'up{job="truelag", instance="quiet"}', values: 1 0 1x28}
      - {series: 'up{job="truelag", instance="recovers"}', values: 0x20 1x9}
      - {series: 'up{job="truelag", instance="missing"}', values: 0x20 stale}
      - {series: 'up{job="node", instance="other"}', values: 0x30}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="TruelagExporterDown", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{instance="fires"}', value: 1}, {labels: '{instance="recovers"}', value: 1}, {labels: '{instance="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagExporterDown, eval_time: 1m30s}
      - alertname: TruelagExporterDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: truelag, instance: fires}
            exp_annotations:
              summary: truelag is down, so replication is not watched.
              description: Prometheus cannot scrape truelag at fires.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagexporterdown
