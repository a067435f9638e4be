# Each group has four subjects, one sample a minute: "fires" stays bad, "quiet" is never bad enough,
# "recovers" turns good after 20 minutes, and "missing" loses its series then. So nothing fires before
# the alert's wait is over, three fire at 20 minutes, and one at 30.
rule_files: [../generated/alerts.yaml]
evaluation_interval: 30s

tests:
  - name: TruelagLagUnknown
    interval: 1m
    input_series:
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="fires", state="unknown"}', values: 1x30}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="quiet", state="unknown"}', values: 0x30}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="recovers", state="unknown"}', values: 1x20 0x9}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="missing", state="unknown"}', values: 1x20 stale}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="fires", cause="diverged"}', values: 1x30}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagLagUnknown", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagLagUnknown, eval_time: 4m30s}
      - alertname: TruelagLagUnknown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: truelag, topology: shop, server: fires}
            exp_annotations:
              summary: A replica's lag cannot be measured.
              description: "The lag of shop/fires is unknown. Cause: diverged."
              cause: diverged
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelaglagunknown

  - name: TruelagServerUnreachable
    interval: 1m
    input_series:
      - {series: 'truelag_server_up{job="truelag", topology="shop", server="fires"}', values: 0x30}
      - {series: 'truelag_server_up{job="truelag", topology="shop", server="quiet"}', values: 1x30}
      - {series: 'truelag_server_up{job="truelag", topology="shop", server="recovers"}', values: 0x20 1x9}
      - {series: 'truelag_server_up{job="truelag", topology="shop", server="missing"}', values: 0x20 stale}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagServerUnreachable", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagServerUnreachable, eval_time: 2m30s}
      - alertname: TruelagServerUnreachable
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: truelag, topology: shop, server: fires}
            exp_annotations:
              summary: truelag cannot read a server.
              description: truelag gets no readings from shop/fires.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagserverunreachable

  - name: TruelagFallingBehind
    interval: 1m
    input_series:
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="fires", state="falling_behind"}', values: 1x30}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="quiet", state="falling_behind"}', values: 1x30}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="recovers", state="falling_behind"}', values: 1x20 0x9}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="missing", state="falling_behind"}', values: 1x20 stale}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="fires", cause="slow_apply"}', values: 1x30}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="fires"}', values: 20x30}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="quiet"}', values: 2x30}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="recovers"}', values: 20x30}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="missing"}', values: 20x20 stale}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagFallingBehind", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagFallingBehind, eval_time: 4m30s}
      - alertname: TruelagFallingBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: truelag, topology: shop, server: fires}
            exp_annotations:
              summary: A replica's lag keeps growing.
              description: "shop/fires is 20s behind and losing ground. Cause: slow_apply."
              cause: slow_apply
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagfallingbehind

  - name: TruelagHeartbeatStale
    interval: 1m
    input_series:
      - {series: 'truelag_heartbeat_stale{job="truelag", topology="fires"}', values: 1x30}
      - {series: 'truelag_heartbeat_stale{job="truelag", topology="quiet"}', values: 0x30}
      - {series: 'truelag_heartbeat_stale{job="truelag", topology="recovers"}', values: 1x20 0x9}
      - {series: 'truelag_heartbeat_stale{job="truelag", topology="missing"}', values: 1x20 stale}
    promql_expr_test:
      - expr: count by (topology) (ALERTS{alertname="TruelagHeartbeatStale", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{topology="fires"}', value: 1}, {labels: '{topology="recovers"}', value: 1}, {labels: '{topology="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagHeartbeatStale, eval_time: 4m30s}
      - alertname: TruelagHeartbeatStale
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: truelag, topology: fires}
            exp_annotations:
              summary: The heartbeat has stopped on the origin.
              description: Nothing updates the heartbeat row of fires. Tools that read it report lag that is not there.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagheartbeatstale

  - name: TruelagErrantTransactions
    interval: 1m
    input_series:
      - {series: 'truelag_errant_transactions{job="truelag", topology="shop", server="fires"}', values: 3x30}
      - {series: 'truelag_errant_transactions{job="truelag", topology="shop", server="quiet"}', values: 0x30}
      - {series: 'truelag_errant_transactions{job="truelag", topology="shop", server="recovers"}', values: 3x20 0x9}
      - {series: 'truelag_errant_transactions{job="truelag", topology="shop", server="missing"}', values: 3x20 stale}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagErrantTransactions", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagErrantTransactions, eval_time: 4m30s}
      - alertname: TruelagErrantTransactions
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: truelag, topology: shop, server: fires}
            exp_annotations:
              summary: A replica has transactions that its source lacks.
              description: shop/fires has 3 transactions that its source lacks. It is not safe to promote.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagerranttransactions

  - name: TruelagLostTransactions
    interval: 1m
    input_series:
      - {series: 'truelag_lost_transactions{job="truelag", topology="shop", server="fires"}', values: 7x30}
      - {series: 'truelag_lost_transactions{job="truelag", topology="shop", server="quiet"}', values: 0x30}
      - {series: 'truelag_lost_transactions{job="truelag", topology="shop", server="recovers"}', values: 7x20 0x9}
      - {series: 'truelag_lost_transactions{job="truelag", topology="shop", server="missing"}', values: 7x20 stale}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagLostTransactions", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagLostTransactions, eval_time: 30s}
      - alertname: TruelagLostTransactions
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: truelag, topology: shop, server: fires}
            exp_annotations:
              summary: A failover left transactions behind.
              description: 7 transactions that the old source committed never reached shop/fires.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelaglosttransactions

  - name: TruelagSemiSyncFallback
    interval: 1m
    input_series:
      - {series: 'truelag_semi_sync_active{job="truelag", topology="shop", server="fires"}', values: 0x30}
      - {series: 'truelag_server_info{job="truelag", topology="shop", server="fires", role="origin"}', values: 1x30}
      - {series: 'truelag_semi_sync_active{job="truelag", topology="shop", server="quiet"}', values: 1x30}
      - {series: 'truelag_server_info{job="truelag", topology="shop", server="quiet", role="origin"}', values: 1x30}
      - {series: 'truelag_semi_sync_active{job="truelag", topology="shop", server="quiet-replica"}', values: 0x30}
      - {series: 'truelag_server_info{job="truelag", topology="shop", server="quiet-replica", role="replica"}', values: 1x30}
      - {series: 'truelag_semi_sync_active{job="truelag", topology="shop", server="recovers"}', values: 0x20 1x9}
      - {series: 'truelag_server_info{job="truelag", topology="shop", server="recovers", role="origin"}', values: 1x30}
      - {series: 'truelag_semi_sync_active{job="truelag", topology="shop", server="missing"}', values: 0x20 stale}
      - {series: 'truelag_server_info{job="truelag", topology="shop", server="missing", role="origin"}', values: 1x30}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagSemiSyncFallback", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagSemiSyncFallback, eval_time: 2m}
      - alertname: TruelagSemiSyncFallback
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: truelag, topology: shop, server: fires}
            exp_annotations:
              summary: Semi-sync has fallen back to asynchronous.
              description: shop/fires commits without waiting for a replica, so a failover may lose transactions.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagsemisyncfallback

  - name: TruelagPipelineBottleneck
    interval: 1m
    input_series:
      - {series: 'truelag_pipeline_rows_applied_total{job="truelag", topology="shop", pipeline="fires", operation="insert"}', values: 0+6000x30}
      - {series: 'truelag_pipeline_ideal_qps{job="truelag", topology="shop", pipeline="fires"}', values: 1000x30}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="fires"}', values: 20x30}
      - {series: 'truelag_pipeline_rows_applied_total{job="truelag", topology="shop", pipeline="quiet", operation="insert"}', values: 0+54000x30}
      - {series: 'truelag_pipeline_ideal_qps{job="truelag", topology="shop", pipeline="quiet"}', values: 1000x30}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="quiet"}', values: 20x30}
      - {series: 'truelag_pipeline_rows_applied_total{job="truelag", topology="shop", pipeline="quiet-caught-up", operation="insert"}', values: 0+6000x30}
      - {series: 'truelag_pipeline_ideal_qps{job="truelag", topology="shop", pipeline="quiet-caught-up"}', values: 1000x30}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="quiet-caught-up"}', values: 0x30}
      - {series: 'truelag_pipeline_rows_applied_total{job="truelag", topology="shop", pipeline="recovers", operation="insert"}', values: 0+6000x20 174000+54000x9}
      - {series: 'truelag_pipeline_ideal_qps{job="truelag", topology="shop", pipeline="recovers"}', values: 1000x30}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="recovers"}', values: 20x30}
      - {series: 'truelag_pipeline_rows_applied_total{job="truelag", topology="shop", pipeline="missing", operation="insert"}', values: 0+6000x20 stale}
      - {series: 'truelag_pipeline_ideal_qps{job="truelag", topology="shop", pipeline="missing"}', values: 1000x20 stale}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="missing"}', values: 20x20 stale}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagPipelineBottleneck", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagPipelineBottleneck, eval_time: 10m}
      - alertname: TruelagPipelineBottleneck
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: truelag, topology: shop, pipeline: fires, server: fires}
            exp_annotations:
              summary: A pipeline is behind, and its target is not the limit.
              description: Pipeline shop/fires is behind while it applies only 10% of what its target could take.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagpipelinebottleneck
