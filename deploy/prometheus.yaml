# Merge into your prometheus.yml, with your own addresses. The Compose stack uses it as it is.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - ../mixins/generated/alerts.yaml
  - ../mixins/generated/rules.yaml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # The rules and dashboards look for a job whose name contains "truelag".
  # A scrape reads memory only, and truelag_lag_peak_seconds covers the time between two.
  - job_name: truelag
    static_configs:
      - targets: ["truelag:10306"]
