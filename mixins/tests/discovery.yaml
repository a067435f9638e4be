# The subjects are those of pages.yaml, with a topology for each.
rule_files: [../generated/alerts.yaml]
evaluation_interval: 30s

tests:
  - name: TruelagDiscoveryFailing
    interval: 1m
    input_series:
      - {series: 'truelag_discovery_failing{job="truelag", topology="fires", team="pay", mechanism="files"}', values: 1x30}
      - {series: 'truelag_discovery_failing{job="truelag", topology="quiet", mechanism="files"}', values: 0x30}
      - {series: 'truelag_discovery_failing{job="truelag", topology="recovers", mechanism="dns"}', values: 1x20 0x9}
      - {series: 'truelag_discovery_failing{job="truelag", topology="missing", mechanism="dns"}', values: 1x20 stale}
    promql_expr_test:
      - expr: count by (topology) (ALERTS{alertname="TruelagDiscoveryFailing", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{topology="fires"}', value: 1}, {labels: '{topology="recovers"}', value: 1}, {labels: '{topology="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagDiscoveryFailing, eval_time: 9m30s}
      - alertname: TruelagDiscoveryFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: truelag, topology: fires, team: pay, mechanism: files}
            exp_annotations:
              summary: Discovery fails, so a new server may not be watched.
              description: Discovery by files fails for fires. truelag goes on with the last good list.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagdiscoveryfailing

  - name: TruelagNoServers
    interval: 1m
    input_series:
      - {series: 'truelag_discovered_servers{job="truelag", topology="fires", mechanism="files"}', values: 0x30}
      - {series: 'truelag_discovered_servers{job="truelag", topology="quiet", mechanism="files"}', values: 0x30}
      - {series: 'truelag_server_up{job="truelag", topology="quiet", server="db1"}', values: 0x30}
      - {series: 'truelag_discovered_servers{job="truelag", topology="recovers", mechanism="files"}', values: 0x20 1x9}
      - {series: 'truelag_server_up{job="truelag", topology="recovers", server="db1"}', values: _x21 1x9}
      - {series: 'truelag_discovered_servers{job="truelag", topology="missing", mechanism="files"}', values: 0x20 stale}
    promql_expr_test:
      - expr: count by (topology) (ALERTS{alertname="TruelagNoServers", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{topology="fires"}', value: 1}, {labels: '{topology="recovers"}', value: 1}, {labels: '{topology="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagNoServers, eval_time: 4m30s}
      - alertname: TruelagNoServers
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: truelag, topology: fires}
            exp_annotations:
              summary: Discovery has found no server.
              description: truelag watches no server of fires.
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagnoservers

  - name: TruelagServerNotWatched
    interval: 1m
    input_series:
      - {series: 'truelag_unwatched_servers{job="truelag", topology="fires", reason="unreachable"}', values: 2x30}
      - {series: 'truelag_unwatched_servers{job="truelag", topology="quiet", reason="not_allowed"}', values: 1x30}
      - {series: 'truelag_unwatched_servers{job="truelag", topology="quiet", reason="not_listed"}', values: 1x30}
      - {series: 'truelag_unwatched_servers{job="truelag", topology="recovers", reason="over_limit"}', values: 1x20 0x9}
      - {series: 'truelag_unwatched_servers{job="truelag", topology="missing", reason="unreachable"}', values: 1x20 stale}
    promql_expr_test:
      - expr: count by (topology) (ALERTS{alertname="TruelagServerNotWatched", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{topology="fires"}', value: 1}, {labels: '{topology="recovers"}', value: 1}, {labels: '{topology="missing"}', value: 1}]
    alert_rule_test:
      - {alertname: TruelagServerNotWatched, eval_time: 14m30s}
      - alertname: TruelagServerNotWatched
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: truelag, topology: fires, reason: unreachable}
            exp_annotations:
              summary: Discovery has heard of a server that truelag cannot watch.
              description: "fires has servers that are not watched: 2 (unreachable)."
              runbook_url: file:///usr/share/doc/truelag/docs/alerts.md#truelagservernotwatched
