# A server in maintenance, and the replicas that wait for it.
rule_files: [../generated/alerts.yaml, ../generated/rules.yaml, ../generated/slo-alert.yaml]
evaluation_interval: 1m

tests:
  - name: no alert of the server fires, on any channel, but for the binlogs that it is about to lose
    interval: 1m
    input_series:
      - {series: 'truelag_maintenance{job="truelag", topology="shop", server="db2"}', values: 1x12}
      - {series: 'truelag_server_up{job="truelag", topology="shop", server="db2"}', values: 0x12}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="db2", state="stopped"}', values: 1x12}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="db2", channel="b", state="stalled"}', values: 1x12}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="db2", channel="c", state="unknown"}', values: 1x12}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="db2", channel="d", state="falling_behind"}', values: 1x12}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="db2", channel="d"}', values: 900x12}
      - {series: 'truelag_lag_floor_seconds{job="truelag", topology="shop", server="db2", channel="c"}', values: 900x12}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="db2", channel="e", cause="detached"}', values: 1x12}
      - {series: 'truelag_errant_transactions{job="truelag", topology="shop", server="db2"}', values: 1x12}
      - {series: 'truelag_lost_transactions{job="truelag", topology="shop", server="db2"}', values: 1x12}
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="db2", anomaly="false_zero"}', values: 1x12}
      - {series: 'truelag_binlog_headroom_seconds{job="truelag", topology="shop", server="db2"}', values: 600x12}
      - {series: 'truelag_maintenance{job="truelag", topology="shop", server="dw"}', values: 1x12}
      - {series: 'truelag_pipeline_state{job="truelag", topology="shop", pipeline="dw", state="failed"}', values: 1x12}
    promql_expr_test:
      - expr: count by (alertname, server) (ALERTS{topology="shop", alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="TruelagBinlogHeadroomLow", server="db2"}', value: 1}

  - name: other servers, and its namesakes in other topologies and jobs, still page
    interval: 1m
    input_series:
      - {series: 'truelag_maintenance{job="truelag", topology="billing", server="db2"}', values: 1x3}
      - {series: 'truelag_maintenance{job="truelag-2", topology="shop", server="db2"}', values: 1x3}
      - {series: 'truelag_maintenance{job="truelag", topology="shop", server="db3"}', values: 1x3}
      - {series: 'truelag_maintenance{job="truelag", topology="shop", server="db2"}', values: 0x3}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="db2", state="stopped"}', values: 1x3}
    promql_expr_test:
      - expr: count by (alertname, server) (ALERTS{topology="shop", alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="TruelagReplicationStopped", server="db2"}', value: 1}

  - name: a stop that outlasts it pages after the usual wait
    interval: 1m
    input_series:
      - {series: 'truelag_maintenance{job="truelag", topology="shop", server="db2"}', values: 1x4 0x5}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="db2", state="stopped"}', values: 1x10}
    promql_expr_test:
      - expr: count by (alertname, server) (ALERTS{topology="shop", alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count by (alertname, server) (ALERTS{topology="shop", alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="TruelagReplicationStopped", server="db2"}', value: 1}

  - name: one exporter of a pair is enough, and a failed scrape does not end it
    interval: 1m
    input_series:
      - {series: 'truelag_maintenance{job="truelag", topology="shop", server="db2", instance="a"}', values: 1 1 stale 1 1}
      - {series: 'truelag_maintenance{job="truelag", topology="shop", server="db2", instance="b"}', values: 0x4}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="db2", instance="b", state="stopped"}', values: 1x4}
    promql_expr_test:
      - expr: count_over_time(ALERTS{topology="shop"}[5m])
        eval_time: 4m
        exp_samples: []

  - name: a replica that waits for it pages only for what is its own
    interval: 1m
    input_series:
      - {series: 'truelag_upstream_maintenance{job="truelag", topology="shop", server="db3"}', values: 1x6}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="db3"}', values: 900x6}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="db3", state="stalled"}', values: 1x6}
      - {series: 'truelag_errant_transactions{job="truelag", topology="shop", server="db3"}', values: 1x6}
      - {series: 'truelag_upstream_maintenance{job="truelag", topology="shop", server="db3", channel="other"}', values: 0x6}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="db3", channel="other"}', values: 900x6}
    promql_expr_test:
      - expr: count by (alertname, channel) (ALERTS{topology="shop", alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="TruelagErrantTransactions"}', value: 1}
          - {labels: '{alertname="TruelagLagHigh", channel="other"}', value: 1}

  - name: the time that it took from the error budget opens no ticket afterwards
    interval: 1m
    input_series:
      - {series: 'truelag_maintenance{job="truelag", topology="shop", server="db2"}', values: 0x9 1x29 0x40}
      - {series: 'truelag_watched_seconds_total{job="truelag", topology="shop", server="db2"}', values: 0+60x80}
      - {series: 'truelag_lag_within_seconds_total{job="truelag", topology="shop", server="db2", limit="5"}', values: 0+60x10 600x28 660+60x40}
      - {series: 'truelag_watched_seconds_total{job="truelag", topology="shop", server="db3"}', values: 0+60x80}
      - {series: 'truelag_lag_within_seconds_total{job="truelag", topology="shop", server="db3", limit="5"}', values: 0+60x10 600x28 660+60x40}
    promql_expr_test:
      - expr: count by (server) (count_over_time(ALERTS{alertname="TruelagLagBudgetBurn", alertstate="firing"}[80m]))
        eval_time: 80m
        exp_samples:
          - {labels: '{server="db3"}', value: 1}
