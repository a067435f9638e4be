# A fault that one scrape caught must not page after a later scrape has shown that it is over.
rule_files: [../generated/alerts.yaml]
evaluation_interval: 15s

tests:
  - name: a replica that is promoted, removed or attached again does not page
    interval: 15s
    input_series:
      - {series: 'truelag_server_up{job="truelag", topology="shop", server="db1"}', values: 1x20}
      - {series: 'truelag_replica_info{job="truelag", topology="shop", server="promoted"}', values: 1x4 stale}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="promoted", state="stopped"}', values: 0x3 1 stale}
      - {series: 'truelag_replica_info{job="truelag", topology="shop", server="removed"}', values: 1x4 stale}
      - {series: 'truelag_excess_lag_seconds{job="truelag", topology="shop", server="removed"}', values: 90x4 stale}
      - {series: 'truelag_binlog_headroom_seconds{job="truelag", topology="shop", server="removed"}', values: 90x4 stale}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="removed", state="stalled"}', values: 1x4 stale}
      - {series: 'truelag_replica_info{job="truelag", topology="shop", server="old-origin"}', values: _x4 1x16}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="old-origin", cause="detached"}', values: _x4 1 stale}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="old-origin", cause="none"}', values: _x5 1x15}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{topology="shop", alertstate="firing"}[5m])', eval_time: 5m, exp_samples: []}

  - name: the same faults do page if it is the scrapes that have stopped
    interval: 15s
    input_series:
      - {series: 'truelag_server_up{job="truelag", topology="shop", server="db1"}', values: 1x4 stale}
      - {series: 'truelag_replica_info{job="truelag", topology="shop", server="db2"}', values: 1x4 stale}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="db2", state="stopped"}', values: 0x3 1 stale}
      - {series: 'truelag_replica_info{job="truelag", topology="shop", server="db3"}', values: 1x4 stale}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="db3", cause="detached"}', values: _x4 1 stale}
    promql_expr_test:
      - expr: count by (server) (ALERTS{topology="shop", alertstate="firing"})
        eval_time: 2m30s
        exp_samples: [{labels: '{server="db2"}', value: 1}, {labels: '{server="db3"}', value: 1}]
