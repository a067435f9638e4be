# Each group has four subjects, one sample a minute: "fires" stays bad, "quiet" is never bad enough,
# "recovers" turns good after 20 minutes, and "missing" loses its series then. So nothing fires before
# the alert's wait is over, three fire at 20 minutes, and one at 30.
rule_files: [../generated/alerts.yaml]
evaluation_interval: 30s

tests:
  - name: TruelagFalseZero
    interval: 1m
    input_series:
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="fires", anomaly="false_zero"}', values: 1x30}
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="quiet", anomaly="false_zero"}', values: 0x30}
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="recovers", anomaly="false_zero"}', values: 1x20 0x9}
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="missing", anomaly="false_zero"}', values: 1x20 stale}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagFalseZero", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - alertname: TruelagFalseZero
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: info, job: truelag, topology: shop, server: fires}
            exp_annotations:
              summary: Seconds_Behind_Source says 0 while the replica is behind.
              description: shop/fires reports no lag, but has not received all that its source committed.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagfalsezero

  - name: TruelagZeroLagFlapping
    interval: 1m
    input_series:
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="fires", anomaly="zero_flapping"}', values: 1x30}
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="quiet", anomaly="zero_flapping"}', values: 0x30}
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="recovers", anomaly="zero_flapping"}', values: 1x20 0x9}
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="missing", anomaly="zero_flapping"}', values: 1x20 stale}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagZeroLagFlapping", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - alertname: TruelagZeroLagFlapping
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: info, job: truelag, topology: shop, server: fires}
            exp_annotations:
              summary: Seconds_Behind_Source flaps between 0 and the real lag.
              description: shop/fires keeps draining its relay log and reporting 0, while it waits for more from its source.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagzerolagflapping

  - name: TruelagBigTransactionJump
    interval: 1m
    input_series:
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="fires", anomaly="big_transaction_jump"}', values: 1x30}
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="quiet", anomaly="big_transaction_jump"}', values: 0x30}
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="recovers", anomaly="big_transaction_jump"}', values: 1x20 0x9}
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="missing", anomaly="big_transaction_jump"}', values: 1x20 stale}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagBigTransactionJump", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - alertname: TruelagBigTransactionJump
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: info, job: truelag, topology: shop, server: fires}
            exp_annotations:
              summary: A big transaction made Seconds_Behind_Source jump.
              description: shop/fires met a long transaction, which Seconds_Behind_Source counts from its start and not from its commit.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagbigtransactionjump

  - name: TruelagClockSkew
    interval: 1m
    input_series:
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="fires", anomaly="clock_skew"}', values: 1x30}
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="quiet", anomaly="clock_skew"}', values: 0x30}
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="recovers", anomaly="clock_skew"}', values: 1x20 0x9}
      - {series: 'truelag_anomaly{job="truelag", topology="shop", server="missing", anomaly="clock_skew"}', values: 1x20 stale}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagClockSkew", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - alertname: TruelagClockSkew
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: info, job: truelag, topology: shop, server: fires}
            exp_annotations:
              summary: A clock has moved, so Seconds_Behind_Source is off.
              description: The clocks of shop/fires and its source have moved apart since it connected.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagclockskew

  - name: TruelagThrottleShut
    interval: 1m
    input_series:
      - {series: 'truelag_throttle_checks_total{job="truelag", topology="fires", result="ok"}', values: 0x30}
      - {series: 'truelag_throttle_checks_total{job="truelag", topology="fires", result="lag"}', values: 0+600x30}
      - {series: 'truelag_throttle_checks_total{job="truelag", topology="quiet", result="ok"}', values: 0+300x30}
      - {series: 'truelag_throttle_checks_total{job="truelag", topology="quiet", result="lag"}', values: 0+300x30}
      - {series: 'truelag_throttle_checks_total{job="truelag", topology="quiet-unused", result="ok"}', values: 0x30}
      - {series: 'truelag_throttle_checks_total{job="truelag", topology="quiet-unused", result="lag"}', values: 0x30}
      - {series: 'truelag_throttle_checks_total{job="truelag", topology="recovers", result="ok"}', values: 0x20 600+600x9}
      - {series: 'truelag_throttle_checks_total{job="truelag", topology="recovers", result="lag"}', values: 0+600x20 12000x9}
      - {series: 'truelag_throttle_checks_total{job="truelag", topology="missing", result="ok"}', values: 0x20 stale}
      - {series: 'truelag_throttle_checks_total{job="truelag", topology="missing", result="lag"}', values: 0+600x20 stale}
    promql_expr_test:
      - expr: count by (topology) (ALERTS{alertname="TruelagThrottleShut", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{topology="fires"}', value: 1}, {labels: '{topology="recovers"}', value: 1}, {labels: '{topology="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagThrottleShut, eval_time: 15m}
      - alertname: TruelagThrottleShut
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: info, job: truelag, topology: fires}
            exp_annotations:
              summary: The throttle refuses nearly every check.
              description: The throttle of fires refuses 100% of checks, so the jobs that ask make no progress.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagthrottleshut

  - name: TruelagUpstreamLag
    interval: 1m
    input_series:
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="stopped", state="stopped"}', values: 1x30}
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="restarted", state="stopped"}', values: 1x20 0x9}
      - {series: 'truelag_replica_info{job="truelag", topology="shop", server="fires", source="stopped"}', values: 1x30}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="fires", cause="upstream"}', values: 1x30}
      - {series: 'truelag_replica_info{job="truelag", topology="shop", server="quiet", source="healthy"}', values: 1x30}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="quiet", cause="upstream"}', values: 1x30}
      - {series: 'truelag_replica_info{job="truelag", topology="shop", server="quiet-own-fault", source="stopped"}', values: 1x30}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="quiet-own-fault", cause="lock_wait"}', values: 1x30}
      - {series: 'truelag_replica_info{job="truelag", topology="shop", server="recovers", source="restarted"}', values: 1x30}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="recovers", cause="upstream"}', values: 1x30}
      - {series: 'truelag_replica_info{job="truelag", topology="shop", server="missing", source="stopped"}', values: 1x20 stale}
      - {series: 'truelag_lag_cause{job="truelag", topology="shop", server="missing", cause="upstream"}', values: 1x20 stale}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagUpstreamLag", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}, {labels: '{server="missing"}', value: 1}]
    alert_rule_test:
      - alertname: TruelagUpstreamLag
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: none, job: truelag, topology: shop, server: fires}
            exp_annotations:
              summary: A replica is behind because its source is, and that source has a page of its own.
              description: shop/fires is waiting for its source.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagupstreamlag
