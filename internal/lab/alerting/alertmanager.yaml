# Generated from mixins/ by `make mixins`. Do not edit.
inhibit_rules:
  - equal:
      - "job"
      - "topology"
      - "server"
    source_matchers:
      - "alertname=~\"Truelag(PipelineFailed)\""
    target_matchers:
      - "alertname=~\"Truelag(ReplicationStopped|ReplicationStalled|LagUnknown|LagHigh|FallingBehind|PipelineBottleneck|LagBudgetBurn)\""
  - equal:
      - "job"
      - "topology"
      - "server"
    source_matchers:
      - "alertname=~\"Truelag(PipelineFailed|ReplicationStopped)\""
    target_matchers:
      - "alertname=~\"Truelag(CopyStalled)\""
  - equal:
      - "job"
      - "topology"
      - "server"
      - "channel"
    source_matchers:
      - "alertname=~\"Truelag(ReplicationStopped|ReplicaDetached)\""
    target_matchers:
      - "alertname=~\"Truelag(ReplicationStalled|LagUnknown|LagHigh|FallingBehind|PipelineBottleneck|LagBudgetBurn)\""
  - equal:
      - "job"
      - "topology"
      - "server"
      - "channel"
    source_matchers:
      - "alertname=~\"Truelag(UpstreamLag)\""
    target_matchers:
      - "alertname=~\"Truelag(ReplicationStalled|LagHigh|FallingBehind|PipelineBottleneck|LagBudgetBurn)\""
  - equal:
      - "job"
      - "topology"
      - "server"
      - "channel"
    source_matchers:
      - "alertname=~\"Truelag(ReplicationStalled)\""
    target_matchers:
      - "alertname=~\"Truelag(LagHigh|FallingBehind|PipelineBottleneck|LagBudgetBurn)\""
  - equal:
      - "job"
      - "topology"
      - "server"
      - "channel"
    source_matchers:
      - "alertname=~\"Truelag(LagHigh)\""
    target_matchers:
      - "alertname=~\"Truelag(FallingBehind|LagBudgetBurn)\""
  - equal:
      - "job"
      - "topology"
      - "server"
    source_matchers:
      - "alertname=~\"Truelag(ServerUnreachable)\""
    target_matchers:
      - "alertname=~\"Truelag(LagUnknown|LagBudgetBurn)\""
  - equal:
      - "job"
      - "topology"
      - "server"
      - "channel"
    source_matchers:
      - "alertname=~\"Truelag(ZeroLagFlapping)\""
    target_matchers:
      - "alertname=~\"Truelag(FalseZero)\""
receivers:
  - name: "truelag-page"
    webhook_configs:
      - url: "http://webhook.invalid"
  - name: "truelag-ticket"
    webhook_configs:
      - url: "http://webhook.invalid"
  - name: "truelag-info"
    webhook_configs:
      - url: "http://webhook.invalid"
  - name: "truelag-discard"
route:
  receiver: "truelag-info"
  routes:
    - group_by:
        - "job"
        - "topology"
      group_interval: "1s"
      group_wait: "2s"
      matchers:
        - "alertname=~\"Truelag.*\""
      receiver: "truelag-info"
      repeat_interval: "4h"
      routes:
        - matchers:
            - "severity=\"critical\""
          receiver: "truelag-page"
        - matchers:
            - "severity=\"warning\""
          receiver: "truelag-ticket"
        - matchers:
            - "severity=\"none\""
          receiver: "truelag-discard"
