# truelag is down for one scrape. It then reports what it had reported before.
rule_files: [../generated/alerts.yaml]
evaluation_interval: 30s

tests:
  - name: no alert resolves during a restart
    interval: 1m
    input_series:
      - {series: 'up{job="truelag"}', values: 1x10 0 1x5}
      - {series: 'truelag_server_up{job="truelag", topology="shop", server="db2"}', values: 1x10 stale 1x5}
      - {series: 'truelag_replica_info{job="truelag", topology="shop", server="db2"}', values: 1x10 stale 1x5}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="db2", state="stopped"}', values: 1x10 stale 1x5}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="db2"}', values: 100x10 stale 100x5}
      - {series: 'truelag_binlog_headroom_seconds{job="truelag", topology="shop", server="db2"}', values: 100x10 stale 100x5}
      - {series: 'truelag_lost_transactions{job="truelag", topology="shop", server="db2"}', values: 3x10 stale 3x5}
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="db2", anomaly="false_zero"}', values: 1x10 stale 1x5}
    promql_expr_test:
      - expr: count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[5m10s]) == 11)
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="TruelagReplicationStopped"}', value: 1}
          - {labels: '{alertname="TruelagLagHigh"}', value: 1}
          - {labels: '{alertname="TruelagBinlogHeadroomLow"}', value: 1}
          - {labels: '{alertname="TruelagLostTransactions"}', value: 1}
          - {labels: '{alertname="TruelagFalseZero"}', value: 1}
