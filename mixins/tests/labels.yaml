# A topology's alert_lag, and the user's labels.
rule_files: [../generated/alerts.yaml]
evaluation_interval: 30s

tests:
  - name: alert_lag takes the place of the threshold, downwards and upwards, for its own topology and job
    interval: 1m
    input_series:
      - {series: 'truelag_alert_lag_seconds{job="truelag", topology="strict", env="prod"}', values: 2x10}
      - {series: 'truelag_alert_lag_seconds{job="truelag", topology="lax"}', values: 600x10}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="strict", server="over", env="prod", dc="fra"}', values: 3x10}
      - {series: 'truelag_lag_floor_seconds{job="truelag", topology="strict", server="floor"}', values: 4x10}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="strict", server="at"}', values: 2x10}
      - {series: 'truelag_excess_lag_seconds{job="truelag-2", topology="strict", server="other-job"}', values: 3x10}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="lax", server="under"}', values: 599x10}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="lax", server="over"}', values: 601x10}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="plain", server="under"}', values: 29x10}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="plain", server="over"}', values: 31x10}
    promql_expr_test:
      - expr: count by (topology, server) (ALERTS{alertname="TruelagLagHigh"})
        eval_time: 10m
        exp_samples:
          - {labels: '{topology="strict", server="over"}', value: 1}
          - {labels: '{topology="strict", server="floor"}', value: 1}
          - {labels: '{topology="lax", server="over"}', value: 1}
          - {labels: '{topology="plain", server="over"}', value: 1}

  - name: the page has the server's labels and its lag, and the stricter of two exporters counts
    interval: 1m
    input_series:
      - {series: 'truelag_alert_lag_seconds{job="truelag", instance="a", topology="shop", team="pay"}', values: 10x5}
      - {series: 'truelag_alert_lag_seconds{job="truelag", instance="b", topology="shop", team="pay"}', values: 60x5}
      - {series: 'truelag_excess_lag_seconds{job="truelag", instance="a", topology="shop", server="db2", team="dba", dc="fra"}', values: 12x5}
      - {series: 'truelag_excess_lag_seconds{job="truelag", instance="b", topology="shop", server="db2", team="dba", dc="fra"}', values: 12x5}
      - {series: 'truelag_lag_cause{job="truelag", instance="a", topology="shop", server="db2", team="dba", dc="fra", cause="ddl"}', values: 1x5}
    alert_rule_test:
      - alertname: TruelagLagHigh
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: truelag, topology: shop, server: db2, team: dba, dc: fra}
            exp_annotations:
              summary: A replica is far behind its origin.
              description: "shop/db2 is at least 12s behind, beyond any configured delay. Cause: ddl."
              cause: ddl
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelaglaghigh

  - name: a stall pages only beyond alert_lag or with unknown lag, and the ticket scales with it
    interval: 1m
    input_series:
      - {series: 'truelag_alert_lag_seconds{job="truelag", topology="lax"}', values: 600x10}
      - {series: 'truelag_replica_state{job="truelag", topology="lax", server="stalled-under", state="stalled"}', values: 1x10}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="lax", server="stalled-under"}', values: 300x10}
      - {series: 'truelag_replica_state{job="truelag", topology="lax", server="stalled-over", state="stalled"}', values: 1x10}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="lax", server="stalled-over"}', values: 700x10}
      - {series: 'truelag_replica_state{job="truelag", topology="lax", server="stalled-unknown", state="stalled"}', values: 1x10}
      - {series: 'truelag_replica_state{job="truelag", topology="lax", server="growing-under", state="falling_behind"}', values: 1x10}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="lax", server="growing-under"}', values: 99x10}
      - {series: 'truelag_replica_state{job="truelag", topology="lax", server="growing-over", state="falling_behind"}', values: 1x10}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="lax", server="growing-over"}', values: 101x10}
    promql_expr_test:
      - expr: count by (alertname, server) (ALERTS{alertname=~"Truelag(ReplicationStalled|FallingBehind)"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="TruelagReplicationStalled", server="stalled-over"}', value: 1}
          - {labels: '{alertname="TruelagReplicationStalled", server="stalled-unknown"}', value: 1}
          - {labels: '{alertname="TruelagFallingBehind", server="growing-over"}', value: 1}

  - name: a failed scrape keeps a topology's alert_lag
    interval: 1m
    input_series:
      - {series: 'truelag_alert_lag_seconds{job="truelag", topology="lax"}', values: 600x4 stale 600x4}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="lax", server="db2"}', values: 90x4 stale 90x4}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertname="TruelagLagHigh"}[10m])', eval_time: 10m, exp_samples: []}

  - name: the rules that join series work when servers have different labels
    interval: 1m
    input_series:
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="db2", dc="fra", state="stopped"}', values: 1x15}
      - {series: 'truelag_replica_info{job="truelag", topology="shop", server="db3", dc="ams", source="db2"}', values: 1x15}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="db3", dc="ams", cause="upstream"}', values: 1x15}
      - {series: 'truelag_pipeline_rows_applied_total{job="truelag", topology="shop", pipeline="dw", dc="all", operation="insert"}', values: 0+600x15}
      - {series: 'truelag_pipeline_ideal_qps{job="truelag", topology="shop", pipeline="dw", dc="all"}', values: 100x15}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="dw", dc="all"}', values: 9x15}
    promql_expr_test:
      - expr: count by (alertname, dc) (ALERTS{topology="shop", alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="TruelagReplicationStopped", dc="fra"}', value: 1}
          - {labels: '{alertname="TruelagUpstreamLag", dc="ams"}', value: 1}
          - {labels: '{alertname="TruelagPipelineBottleneck", dc="all"}', value: 1}
