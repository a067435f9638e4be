# Generated from mixins/ by `make mixins`. Do not edit.
groups:
  - name: "truelag"
    rules:
      - alert: "TruelagLagHigh"
        annotations:
          cause: "{{ with printf `truelag_lag_cause{job=%q,topology=%q,server=%q,channel=%q}` $labels.job $labels.topology $labels.server $labels.channel | query }}{{ first . | label `cause` }}{{ else }}unknown{{ end }}"
          description: "{{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} is at least {{ $value | humanizeDuration }} behind, beyond any configured delay. Cause: {{ with printf `truelag_lag_cause{job=%q,topology=%q,server=%q,channel=%q}` $labels.job $labels.topology $labels.server $labels.channel | query }}{{ first . | label `cause` }}{{ else }}unknown{{ end }}."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelaglaghigh"
          summary: "A replica is far behind its origin."
        expr: |
          ((max without (instance, pod) (last_over_time(truelag_excess_lag_seconds{job=~".*truelag.*"}[7s])
            or last_over_time(truelag_lag_floor_seconds{job=~".*truelag.*"}[7s]) - last_over_time(truelag_configured_delay_seconds{job=~".*truelag.*"}[1d])
            or last_over_time(truelag_lag_floor_seconds{job=~".*truelag.*"}[7s])) > on (job, topology) group_left () min by (job, topology) (last_over_time(truelag_alert_lag_seconds{job=~".*truelag.*"}[7s]))
          or max without (instance, pod) (last_over_time(truelag_excess_lag_seconds{job=~".*truelag.*"}[7s])
            or last_over_time(truelag_lag_floor_seconds{job=~".*truelag.*"}[7s]) - last_over_time(truelag_configured_delay_seconds{job=~".*truelag.*"}[1d])
            or last_over_time(truelag_lag_floor_seconds{job=~".*truelag.*"}[7s])) > 3 unless on (job, topology) min by (job, topology) (last_over_time(truelag_alert_lag_seconds{job=~".*truelag.*"}[7s])))
          unless on (job, topology, server, channel) (last_over_time(truelag_replica_info{job=~".*truelag.*"}[7s]) unless on (job, topology, server, channel) truelag_replica_info{job=~".*truelag.*"} and on (job, topology) truelag_server_up{job=~".*truelag.*"}))
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
          unless on (job, topology, server, channel) last_over_time(truelag_upstream_maintenance{job=~".*truelag.*"}[7s]) == 1
        for: "2s"
        labels:
          severity: "critical"
      - alert: "TruelagReplicationStopped"
        annotations:
          cause: "{{ with printf `truelag_lag_cause{job=%q,topology=%q,server=%q,channel=%q}` $labels.job $labels.topology $labels.server $labels.channel | query }}{{ first . | label `cause` }}{{ else }}unknown{{ end }}"
          description: "Replication on {{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} has stopped. Cause: {{ with printf `truelag_lag_cause{job=%q,topology=%q,server=%q,channel=%q}` $labels.job $labels.topology $labels.server $labels.channel | query }}{{ first . | label `cause` }}{{ else }}unknown{{ end }}."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagreplicationstopped"
          summary: "Replication has stopped."
        expr: |
          (max without (instance, pod, state) (last_over_time(truelag_replica_state{job=~".*truelag.*", state="stopped"}[7s])) == 1
          unless on (job, topology, server, channel) (last_over_time(truelag_replica_info{job=~".*truelag.*"}[7s]) unless on (job, topology, server, channel) truelag_replica_info{job=~".*truelag.*"} and on (job, topology) truelag_server_up{job=~".*truelag.*"}))
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
        for: "2s"
        labels:
          severity: "critical"
      - alert: "TruelagReplicationStalled"
        annotations:
          cause: "{{ with printf `truelag_lag_cause{job=%q,topology=%q,server=%q,channel=%q}` $labels.job $labels.topology $labels.server $labels.channel | query }}{{ first . | label `cause` }}{{ else }}unknown{{ end }}"
          description: "{{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} is behind and applies nothing, though its threads run. Cause: {{ with printf `truelag_lag_cause{job=%q,topology=%q,server=%q,channel=%q}` $labels.job $labels.topology $labels.server $labels.channel | query }}{{ first . | label `cause` }}{{ else }}unknown{{ end }}."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagreplicationstalled"
          summary: "Replication is running but makes no progress."
        expr: |
          (max without (instance, pod, state) (last_over_time(truelag_replica_state{job=~".*truelag.*", state="stalled"}[7s])) == 1
          unless max without (instance, pod, cause) (last_over_time(truelag_lag_cause{job=~".*truelag.*", cause="configured_delay"}[7s]))
          unless max without (instance, pod) (last_over_time(truelag_excess_lag_seconds{job=~".*truelag.*"}[7s])) <= on (job, topology) group_left () min by (job, topology) (last_over_time(truelag_alert_lag_seconds{job=~".*truelag.*"}[7s]))
          unless on (job, topology, server, channel) (last_over_time(truelag_replica_info{job=~".*truelag.*"}[7s]) unless on (job, topology, server, channel) truelag_replica_info{job=~".*truelag.*"} and on (job, topology) truelag_server_up{job=~".*truelag.*"}))
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
          unless on (job, topology, server, channel) last_over_time(truelag_upstream_maintenance{job=~".*truelag.*"}[7s]) == 1
        for: "2s"
        labels:
          severity: "critical"
      - alert: "TruelagReplicaDetached"
        annotations:
          description: "{{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} no longer has a source, so its data is going stale."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagreplicadetached"
          summary: "A replica has lost its replication channel."
        expr: |
          (max without (instance, pod, cause) (last_over_time(truelag_lag_cause{job=~".*truelag.*", cause="detached"}[7s]) unless ignoring (cause) truelag_lag_cause{job=~".*truelag.*", cause!="detached"})
          unless on (job, topology, server, channel) (last_over_time(truelag_replica_info{job=~".*truelag.*"}[7s]) unless on (job, topology, server, channel) truelag_replica_info{job=~".*truelag.*"} and on (job, topology) truelag_server_up{job=~".*truelag.*"}))
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
        for: "2s"
        labels:
          severity: "critical"
      - alert: "TruelagPipelineFailed"
        annotations:
          description: "Pipeline {{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} has stopped on an error that a retry cannot fix."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagpipelinefailed"
          summary: "A pipeline has stopped on an error."
        expr: |
          (label_replace(max without (instance, pod, state) (last_over_time(truelag_pipeline_state{job=~".*truelag.*", state="failed"}[7s])) == 1, "server", "$1", "pipeline", "(.*)"))
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
        for: "1s"
        labels:
          severity: "critical"
      - alert: "TruelagBinlogHeadroomLow"
        annotations:
          description: "In {{ $value | humanizeDuration }} the source of {{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} may purge a binlog that it still needs."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagbinlogheadroomlow"
          summary: "A source will soon purge binlogs that a replica still needs."
        expr: |
          min without (instance, pod) (last_over_time(truelag_binlog_headroom_seconds{job=~".*truelag.*"}[7s])) < 3600
          unless max without (instance, pod) (last_over_time(truelag_lag_seconds{job=~".*truelag.*"}[7s])) <= 1
          unless on (job, topology, server, channel) (last_over_time(truelag_replica_info{job=~".*truelag.*"}[7s]) unless on (job, topology, server, channel) truelag_replica_info{job=~".*truelag.*"} and on (job, topology) truelag_server_up{job=~".*truelag.*"})
        for: "10s"
        labels:
          severity: "critical"
      - alert: "TruelagExporterDown"
        annotations:
          description: "{{ with $labels.instance }}Prometheus cannot scrape truelag at {{ . }}{{ else }}Prometheus has no truelag target{{ end }}."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagexporterdown"
          summary: "truelag is down, so replication is not watched."
        expr: |
          up{job=~".*truelag.*"} == 0
          or absent(up{job=~".*truelag.*"})
        for: "30s"
        labels:
          severity: "critical"
      - alert: "TruelagLagUnknown"
        annotations:
          cause: "{{ with printf `truelag_lag_cause{job=%q,topology=%q,server=%q,channel=%q}` $labels.job $labels.topology $labels.server $labels.channel | query }}{{ first . | label `cause` }}{{ else }}unknown{{ end }}"
          description: "The lag of {{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} is unknown. Cause: {{ with printf `truelag_lag_cause{job=%q,topology=%q,server=%q,channel=%q}` $labels.job $labels.topology $labels.server $labels.channel | query }}{{ first . | label `cause` }}{{ else }}unknown{{ end }}."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelaglagunknown"
          summary: "A replica's lag cannot be measured."
        expr: |
          (min without (instance, pod, state) (last_over_time(truelag_replica_state{job=~".*truelag.*", state="unknown"}[7s])) == 1
          unless on (job, topology, server) label_replace(min without (instance, pod) (last_over_time(truelag_pipeline_copy_progress_ratio{job=~".*truelag.*"}[7s])) < 1, "server", "$1", "pipeline", "(.*)"))
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
          unless on (job, topology, server, channel) last_over_time(truelag_upstream_maintenance{job=~".*truelag.*"}[7s]) == 1
        for: "10s"
        labels:
          severity: "warning"
      - alert: "TruelagCopyStalled"
        annotations:
          description: "The copy of pipeline {{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} has made no progress for {{ $value | humanizeDuration }}."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagcopystalled"
          summary: "A pipeline's copy makes no progress."
        expr: |
          (label_replace(min without (instance, pod) (last_over_time(truelag_pipeline_copy_idle_seconds{job=~".*truelag.*"}[7s])) > 300, "server", "$1", "pipeline", "(.*)"))
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
        for: "10s"
        labels:
          severity: "warning"
      - alert: "TruelagServerUnreachable"
        annotations:
          description: "truelag gets no readings from {{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }}."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagserverunreachable"
          summary: "truelag cannot read a server."
        expr: |
          (max without (instance, pod) (last_over_time(truelag_server_up{job=~".*truelag.*"}[7s])) == 0)
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
        for: "10s"
        labels:
          severity: "warning"
      - alert: "TruelagFallingBehind"
        annotations:
          cause: "{{ with printf `truelag_lag_cause{job=%q,topology=%q,server=%q,channel=%q}` $labels.job $labels.topology $labels.server $labels.channel | query }}{{ first . | label `cause` }}{{ else }}unknown{{ end }}"
          description: "{{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} is {{ $value | humanizeDuration }} behind and losing ground. Cause: {{ with printf `truelag_lag_cause{job=%q,topology=%q,server=%q,channel=%q}` $labels.job $labels.topology $labels.server $labels.channel | query }}{{ first . | label `cause` }}{{ else }}unknown{{ end }}."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagfallingbehind"
          summary: "A replica's lag keeps growing."
        expr: |
          ((max without (instance, pod) (last_over_time(truelag_excess_lag_seconds{job=~".*truelag.*"}[7s])) > on (job, topology) group_left () min by (job, topology) (last_over_time(truelag_alert_lag_seconds{job=~".*truelag.*"}[7s])) * 1 / 3
          or max without (instance, pod) (last_over_time(truelag_excess_lag_seconds{job=~".*truelag.*"}[7s])) > 1 unless on (job, topology) min by (job, topology) (last_over_time(truelag_alert_lag_seconds{job=~".*truelag.*"}[7s])))
          and max without (instance, pod, state) (avg_over_time(truelag_replica_state{job=~".*truelag.*", state="falling_behind"}[7s])) > 0.5)
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
          unless on (job, topology, server, channel) last_over_time(truelag_upstream_maintenance{job=~".*truelag.*"}[7s]) == 1
        for: "10s"
        labels:
          severity: "warning"
      - alert: "TruelagHeartbeatStale"
        annotations:
          description: "Nothing updates the heartbeat row of {{ $labels.topology }}. Tools that read it report lag that is not there."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagheartbeatstale"
          summary: "The heartbeat has stopped on the origin."
        expr: |
          min without (instance, pod) (last_over_time(truelag_heartbeat_stale{job=~".*truelag.*"}[7s])) == 1
        for: "10s"
        labels:
          severity: "warning"
      - alert: "TruelagDiscoveryFailing"
        annotations:
          description: "Discovery by {{ $labels.mechanism }} fails for {{ $labels.topology }}. truelag goes on with the last good list."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagdiscoveryfailing"
          summary: "Discovery fails, so a new server may not be watched."
        expr: |
          (min without (instance, pod) (last_over_time(truelag_discovery_failing{job=~".*truelag.*"}[7s])) == 1)
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
        for: "10s"
        labels:
          severity: "warning"
      - alert: "TruelagNoServers"
        annotations:
          description: "truelag watches no server of {{ $labels.topology }}."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagnoservers"
          summary: "Discovery has found no server."
        expr: |
          max without (instance, pod, mechanism) (last_over_time(truelag_discovered_servers{job=~".*truelag.*"}[7s]))
          unless on (job, topology) last_over_time(truelag_server_up{job=~".*truelag.*"}[7s])
        for: "10s"
        labels:
          severity: "warning"
      - alert: "TruelagServerNotWatched"
        annotations:
          description: "{{ $labels.topology }} has servers that are not watched: {{ $value }} ({{ $labels.reason }})."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagservernotwatched"
          summary: "Discovery has heard of a server that truelag cannot watch."
        expr: |
          (min without (instance, pod) (last_over_time(truelag_unwatched_servers{job=~".*truelag.*", reason=~"unreachable|over_limit"}[7s])) > 0)
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
        for: "10s"
        labels:
          severity: "warning"
      - alert: "TruelagErrantTransactions"
        annotations:
          description: "{{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} has {{ $value }} transactions that its source lacks. It is not safe to promote."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagerranttransactions"
          summary: "A replica has transactions that its source lacks."
        expr: |
          (max without (instance, pod) (last_over_time(truelag_errant_transactions{job=~".*truelag.*"}[7s])) > 0)
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
        for: "10s"
        labels:
          severity: "warning"
      - alert: "TruelagLostTransactions"
        annotations:
          description: "{{ $value }} transactions that the old source committed never reached {{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }}."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelaglosttransactions"
          summary: "A failover left transactions behind."
        expr: |
          (max without (instance, pod) (last_over_time(truelag_lost_transactions{job=~".*truelag.*"}[7s])) > 0)
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
        for: "10s"
        labels:
          severity: "warning"
      - alert: "TruelagSemiSyncFallback"
        annotations:
          description: "{{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} commits without waiting for a replica, so a failover may lose transactions."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagsemisyncfallback"
          summary: "Semi-sync has fallen back to asynchronous."
        expr: |
          (min without (instance, pod) (last_over_time(truelag_semi_sync_active{job=~".*truelag.*"}[7s])) == 0
          and on (job, topology, server) last_over_time(truelag_server_info{job=~".*truelag.*", role="origin"}[7s]))
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
        for: "10s"
        labels:
          severity: "warning"
      - alert: "TruelagPipelineBottleneck"
        annotations:
          description: "Pipeline {{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} is behind while it applies only {{ $value | humanizePercentage }} of what its target could take."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagpipelinebottleneck"
          summary: "A pipeline is behind, and its target is not the limit."
        expr: |
          (label_replace(
            max without (instance, pod) (sum without (operation) (rate(truelag_pipeline_rows_applied_total{job=~".*truelag.*"}[5s])))
            / max without (instance, pod) (avg_over_time(truelag_pipeline_ideal_qps{job=~".*truelag.*"}[5s]))
            < 0.5, "server", "$1", "pipeline", "(.*)")
          and ignoring (pipeline, channel) (max without (instance, pod) (last_over_time(truelag_excess_lag_seconds{job=~".*truelag.*"}[7s])) > on (job, topology) group_left () min by (job, topology) (last_over_time(truelag_alert_lag_seconds{job=~".*truelag.*"}[7s])) * 1 / 3
          or max without (instance, pod) (last_over_time(truelag_excess_lag_seconds{job=~".*truelag.*"}[7s])) > 1 unless on (job, topology) min by (job, topology) (last_over_time(truelag_alert_lag_seconds{job=~".*truelag.*"}[7s]))))
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
          unless on (job, topology, server, channel) last_over_time(truelag_upstream_maintenance{job=~".*truelag.*"}[7s]) == 1
        for: "10s"
        labels:
          severity: "warning"
      - alert: "TruelagFalseZero"
        annotations:
          description: "{{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} reports no lag, but has not received all that its source committed."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagfalsezero"
          summary: "Seconds_Behind_Source says 0 while the replica is behind."
        expr: |
          (max without (instance, pod, anomaly) (last_over_time(truelag_anomaly{job=~".*truelag.*", anomaly="false_zero"}[7s])) == 1)
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
          unless on (job, topology, server, channel) last_over_time(truelag_upstream_maintenance{job=~".*truelag.*"}[7s]) == 1
        labels:
          severity: "info"
      - alert: "TruelagZeroLagFlapping"
        annotations:
          description: "{{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} keeps draining its relay log and reporting 0, while it waits for more from its source."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagzerolagflapping"
          summary: "Seconds_Behind_Source flaps between 0 and the real lag."
        expr: |
          (max without (instance, pod, anomaly) (last_over_time(truelag_anomaly{job=~".*truelag.*", anomaly="zero_flapping"}[7s])) == 1)
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
          unless on (job, topology, server, channel) last_over_time(truelag_upstream_maintenance{job=~".*truelag.*"}[7s]) == 1
        labels:
          severity: "info"
      - alert: "TruelagBigTransactionJump"
        annotations:
          description: "{{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} met a long transaction, which Seconds_Behind_Source counts from its start and not from its commit."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagbigtransactionjump"
          summary: "A big transaction made Seconds_Behind_Source jump."
        expr: |
          (max without (instance, pod, anomaly) (last_over_time(truelag_anomaly{job=~".*truelag.*", anomaly="big_transaction_jump"}[7s])) == 1)
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
          unless on (job, topology, server, channel) last_over_time(truelag_upstream_maintenance{job=~".*truelag.*"}[7s]) == 1
        labels:
          severity: "info"
      - alert: "TruelagClockSkew"
        annotations:
          description: "The clocks of {{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} and its source have moved apart since it connected."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagclockskew"
          summary: "A clock has moved, so Seconds_Behind_Source is off."
        expr: |
          (max without (instance, pod, anomaly) (last_over_time(truelag_anomaly{job=~".*truelag.*", anomaly="clock_skew"}[7s])) == 1)
          unless on (job, topology, server) last_over_time(truelag_maintenance{job=~".*truelag.*"}[7s]) == 1
        labels:
          severity: "info"
      - alert: "TruelagThrottleShut"
        annotations:
          description: "The throttle of {{ $labels.topology }} refuses {{ $value | humanizePercentage }} of checks, so the jobs that ask make no progress."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagthrottleshut"
          summary: "The throttle refuses nearly every check."
        expr: |
          sum without (instance, pod, result) (rate(truelag_throttle_checks_total{job=~".*truelag.*", result!="ok"}[5s]))
          / sum without (instance, pod, result) (rate(truelag_throttle_checks_total{job=~".*truelag.*"}[5s])) > 0.95
        for: "10s"
        labels:
          severity: "info"
      - alert: "TruelagUpstreamLag"
        annotations:
          description: "{{ $labels.topology }}/{{ $labels.server }}{{ with $labels.channel }} (channel {{ . }}){{ end }} is waiting for its source."
          runbook_url: "file:///usr/share/doc/truelag/docs/alerts.md#truelagupstreamlag"
          summary: "A replica is behind because its source is, and that source has a page of its own."
        expr: |
          max without (instance, pod, cause) (last_over_time(truelag_lag_cause{job=~".*truelag.*", cause="upstream"}[10s]))
          and max without (instance, pod, source, kind, method) (
            last_over_time(truelag_replica_info{job=~".*truelag.*"}[7s])
            and on (job, topology, source) label_replace(
              ALERTS{alertname=~"TruelagLagHigh|TruelagReplicationStopped|TruelagReplicationStalled|TruelagReplicaDetached|TruelagPipelineFailed"}
              or last_over_time(ALERTS{alertname=~"TruelagLagHigh|TruelagReplicationStopped|TruelagReplicationStalled|TruelagReplicaDetached|TruelagPipelineFailed", alertstate="firing"}[10s]),
              "source", "$1", "server", "(.*)"))
        labels:
          severity: "none"
