# A pipeline that copies has an unknown lag, which is no fault. A copy that stands still is one.
rule_files: [../generated/alerts.yaml]
evaluation_interval: 30s

tests:
  - name: a copy that makes progress alerts nobody, and a lag that stays unknown after it does
    interval: 1m
    input_series:
      - {series: 'truelag_replica_state{job="truelag", topology="shop", server="move", state="unknown"}', values: 1x40}
      - {series: 'truelag_pipeline_copy_progress_ratio{job="truelag", topology="shop", pipeline="move"}', values: 0+0.03x29 1x10}
      - {series: 'truelag_pipeline_copy_idle_seconds{job="truelag", topology="shop", pipeline="move"}', values: 20x29 0x10}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{topology="shop"}[29m])', eval_time: 29m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{topology="shop", alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="TruelagLagUnknown"}', value: 1}]

  - name: TruelagCopyStalled
    interval: 1m
    input_series:
      - {series: 'truelag_pipeline_copy_idle_seconds{job="truelag", topology="shop", pipeline="fires"}', values: 0+60x30}
      - {series: 'truelag_pipeline_copy_idle_seconds{job="truelag", topology="shop", pipeline="quiet"}', values: 200x30}
      - {series: 'truelag_pipeline_copy_idle_seconds{job="truelag", topology="shop", pipeline="recovers"}', values: 0+60x20 0x9}
    promql_expr_test:
      - expr: count by (server) (ALERTS{alertname="TruelagCopyStalled", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{server="fires"}', value: 1}, {labels: '{server="recovers"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagCopyStalled, eval_time: 9m}
      - alertname: TruelagCopyStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: truelag, topology: shop, pipeline: fires, server: fires}
            exp_annotations:
              summary: A pipeline's copy makes no progress.
              description: The copy of pipeline shop/fires has made no progress for 30m 0s.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagcopystalled
