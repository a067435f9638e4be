{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "truelag.metadata" (list . "" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "truelag.selector" . | nindent 6 }}
  endpoints: {{- list (merge (dict "port" "metrics") .Values.serviceMonitor.endpoint) | toYaml | nindent 4 }}
{{- end }}

{{- if .Values.prometheusRule.enabled }}
{{- $ownTargets := printf "job=%q, namespace=%q" (include "truelag.name" .) .Release.Namespace }}
{{- $runbooks := "file:///usr/share/doc/truelag/docs/alerts.md" }}
{{- $groups := list }}
{{- range $file := concat (list "alerts" "rules") (ternary (list "slo-alert") list .Values.prometheusRule.sloAlert) }}
{{- $text := $.Files.Get (printf "mixin/%s.yaml" $file) | replace `job=~".*truelag.*"` $ownTargets }}
{{- $groups = concat $groups ($text | replace $runbooks ($.Values.prometheusRule.runbookURL | default $runbooks) | fromYaml).groups }}
{{- end }}
---
# Confined to this release's targets, so that two releases do not page twice.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "truelag.metadata" (list . "" .Values.prometheusRule.labels) | nindent 2 }}
spec: {{- dict "groups" $groups | toYaml | nindent 2 }}
{{- end }}

{{- if .Values.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "truelag.metadata" (list . ".dashboards" .Values.dashboards.labels) | nindent 2 }}
  annotations: {{- toYaml .Values.dashboards.annotations | nindent 4 }}
data: {{- (.Files.Glob "mixin/dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
