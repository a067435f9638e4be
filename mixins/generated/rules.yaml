# Generated from mixins/ by `make mixins`. Do not edit.
groups:
  - name: "truelag-slo"
    rules:
      - expr: |
          sum without (instance, pod) (rate(truelag_lag_within_seconds_total{job=~".*truelag.*"}[5m]))
          / ignoring (limit) group_left () (sum without (instance, pod) (rate(truelag_watched_seconds_total{job=~".*truelag.*"}[5m])) > 0)
        record: "truelag:lag_within:ratio_rate5m"
      - expr: |
          sum without (instance, pod) (rate(truelag_lag_within_seconds_total{job=~".*truelag.*"}[30m]))
          / ignoring (limit) group_left () (sum without (instance, pod) (rate(truelag_watched_seconds_total{job=~".*truelag.*"}[30m])) > 0)
        record: "truelag:lag_within:ratio_rate30m"
      - expr: |
          sum without (instance, pod) (rate(truelag_lag_within_seconds_total{job=~".*truelag.*"}[1h]))
          / ignoring (limit) group_left () (sum without (instance, pod) (rate(truelag_watched_seconds_total{job=~".*truelag.*"}[1h])) > 0)
        record: "truelag:lag_within:ratio_rate1h"
      - expr: |
          sum without (instance, pod) (rate(truelag_lag_within_seconds_total{job=~".*truelag.*"}[6h]))
          / ignoring (limit) group_left () (sum without (instance, pod) (rate(truelag_watched_seconds_total{job=~".*truelag.*"}[6h])) > 0)
        record: "truelag:lag_within:ratio_rate6h"
