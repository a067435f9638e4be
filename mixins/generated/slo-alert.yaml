# Generated from mixins/ by `make mixins`. Do not edit.
groups:
  - name: "truelag-slo-alert"
    rules:
      - alert: "TruelagLagBudgetBurn"
        annotations:
          description: "{{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} was not known to be within 5 s for {{ $value | humanizePercentage }} of the last hours."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelaglagbudgetburn"
          summary: "A replica is using up the error budget of its lag SLO."
        expr: |
          (1 - max without (limit) (truelag:lag_within:ratio_rate1h{job=~".*truelag.*", limit="5"}) > 14.4 * (1 - 0.999) and 1 - max without (limit) (truelag:lag_within:ratio_rate5m{job=~".*truelag.*", limit="5"}) > 14.4 * (1 - 0.999) unless on (job, topology, server) max_over_time(truelag_maintenance{job=~".*truelag.*"}[5m]) == 1 unless on (job, topology, server, channel) max_over_time(truelag_upstream_maintenance{job=~".*truelag.*"}[5m]) == 1)
          or (1 - max without (limit) (truelag:lag_within:ratio_rate6h{job=~".*truelag.*", limit="5"}) > 6 * (1 - 0.999) and 1 - max without (limit) (truelag:lag_within:ratio_rate30m{job=~".*truelag.*", limit="5"}) > 6 * (1 - 0.999) unless on (job, topology, server) max_over_time(truelag_maintenance{job=~".*truelag.*"}[30m]) == 1 unless on (job, topology, server, channel) max_over_time(truelag_upstream_maintenance{job=~".*truelag.*"}[30m]) == 1)
        for: "2m"
        labels:
          severity: "warning"
