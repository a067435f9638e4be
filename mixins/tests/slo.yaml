# One sample a minute. A counter that rises by 60 has been good, or watched, for the whole minute.
rule_files: [../generated/rules.yaml, ../generated/slo-alert.yaml]
evaluation_interval: 1m

tests:
  - name: the share of good time
    interval: 1m
    input_series:
      # A spike of 3 s each minute, which no scrape has seen.
      - {series: 'truelag_watched_seconds_total{job="truelag", instance="a", server="spiky"}', values: 0+60x20}
      - {series: 'truelag_lag_within_seconds_total{job="truelag", instance="a", server="spiky", limit="1"}', values: 0+57x20}
      - {series: 'truelag_lag_within_seconds_total{job="truelag", instance="a", server="spiky", limit="5"}', values: 0+60x20}
      - {series: 'truelag_watched_seconds_total{job="truelag", instance="a", server="unknown"}', values: 0+60x20}
      - {series: 'truelag_lag_within_seconds_total{job="truelag", instance="a", server="unknown", limit="1"}', values: 0x20}
      # One of two exporters loses its state, and starts from 0.
      - {series: 'truelag_watched_seconds_total{job="truelag", instance="a", server="pair"}', values: 0+60x20}
      - {series: 'truelag_lag_within_seconds_total{job="truelag", instance="a", server="pair", limit="1"}', values: 0+30x20}
      - {series: 'truelag_watched_seconds_total{job="truelag", instance="b", server="pair"}', values: 0+60x17 60+60x2}
      - {series: 'truelag_lag_within_seconds_total{job="truelag", instance="b", server="pair", limit="1"}', values: 0+30x17 30+30x2}
      - {series: 'truelag_watched_seconds_total{job="truelag", instance="a", server="unwatched"}', values: 0x20}
      - {series: 'truelag_lag_within_seconds_total{job="truelag", instance="a", server="unwatched", limit="1"}', values: 0x20}
    promql_expr_test:
      - expr: round(100 * truelag:lag_within:ratio_rate5m)
        eval_time: 20m
        exp_samples:
          - {labels: '{job="truelag", server="spiky", limit="1"}', value: 95}
          - {labels: '{job="truelag", server="spiky", limit="5"}', value: 100}
          - {labels: '{job="truelag", server="unknown", limit="1"}', value: 0}
          - {labels: '{job="truelag", server="pair", limit="1"}', value: 50}

  - name: TruelagLagBudgetBurn
    interval: 1m
    input_series:
      - {series: 'truelag_watched_seconds_total{job="truelag", topology="shop", server="fast"}', values: 0+60x420}
      - {series: 'truelag_lag_within_seconds_total{job="truelag", topology="shop", server="fast", limit="5"}', values: 0+60x360 21654+54x59}
      - {series: 'truelag_watched_seconds_total{job="truelag", topology="shop", server="slow"}', values: 0+60x420}
      - {series: 'truelag_lag_within_seconds_total{job="truelag", topology="shop", server="slow", limit="5"}', values: 0+59.4x420}
      - {series: 'truelag_watched_seconds_total{job="truelag", topology="shop", server="quiet"}', values: 0+60x420}
      - {series: 'truelag_lag_within_seconds_total{job="truelag", topology="shop", server="quiet", limit="5"}', values: 0+59.9x420}
      - {series: 'truelag_lag_within_seconds_total{job="truelag", topology="shop", server="quiet", limit="1"}', values: 0x420}
      - {series: 'truelag_watched_seconds_total{job="truelag", topology="shop", server="recovers"}', values: 0+60x420}
      - {series: 'truelag_lag_within_seconds_total{job="truelag", topology="shop", server="recovers", limit="5"}', values: 0+60x360 21600x14 21660+60x44}
      - {series: 'truelag_watched_seconds_total{job="truelag", topology="shop", server="missing"}', values: 0+60x375 stale}
      - {series: 'truelag_lag_within_seconds_total{job="truelag", topology="shop", server="missing", limit="5"}', values: 0+60x360 21600x14 stale}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagLagBudgetBurn", alertstate="firing"})
        eval_time: 375m
        exp_samples:
          - {labels: '{server="fast"}', value: 1}
          - {labels: '{server="slow"}', value: 1}
          - {labels: '{server="recovers"}', value: 1}
          - {labels: '{server="missing"}', value: 1}
    alert_rule_test:
      - alertname: TruelagLagBudgetBurn
        eval_time: 420m
        exp_alerts:
          - exp_labels: {severity: warning, job: truelag, topology: shop, server: fast}
            exp_annotations:
              summary: A replica is using up the error budget of its lag SLO.
              description: shop/fast was not known to be within 5 s for 10% of the last hours.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelaglagbudgetburn
          - exp_labels: {severity: warning, job: truelag, topology: shop, server: slow}
            exp_annotations:
              summary: A replica is using up the error budget of its lag SLO.
              description: shop/slow was not known to be within 5 s for 1% of the last hours.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelaglagbudgetburn
