{{/* Also the Prometheus job, so it always contains "truelag", which the dashboards look for.
     The length leaves room for a shard's name and the hash that a StatefulSet adds. */}}
{{- define "truelag.name" -}}
{{- $release := .Release.Name | trunc 31 | trimSuffix "-" -}}
{{- ternary $release (printf "%s-truelag" $release) (contains "truelag" $release) -}}
{{- end }}

{{- define "truelag.selector" -}}
app.kubernetes.io/name: truelag
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root context, a suffix for the name, and more labels. */}}
{{- define "truelag.metadata" -}}
{{- $root := index . 0 -}}
name: {{ include "truelag.name" $root }}{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "truelag.selector" $root | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  helm.sh/chart: {{ $root.Chart.Name }}-{{ $root.Chart.Version }}
  {{- with index . 2 }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{/* A map from each shard's name to its config file. */}}
{{- define "truelag.shards" -}}
{{- $shards := dict -}}
{{- range .Values.topologies -}}
{{- if contains `"password":` (toJson .) -}}
{{- fail (printf "topology %s: a password would be stored in a ConfigMap; use password_file or password_env" .name) -}}
{{- end -}}
{{- $shard := .shard | default "main" -}}
{{- $_ := set $shards $shard (dict "topologies" (append (dig $shard "topologies" list $shards) (omit . "shard"))) -}}
{{- end -}}
{{- toJson $shards -}}
{{- end }}
