{{- /* After `helm upgrade --reuse-values` from an older chart, the key is missing. */}}
{{- if (.Values.podServices).enabled }}
{{- $shards := include "truelag.shards" . | fromJson }}
{{- range $shard, $_ := $shards }}
{{- range $i := until (int $.Values.replicas) }}
{{- $pod := printf "%s-%d" $shard $i }}
{{- if hasKey $shards $pod }}
{{- fail (printf "shard %s has the name of a pod of shard %s; rename it, or turn podServices off" $pod $shard) }}
{{- end }}
---
# One pod alone. Its port is not called "metrics", so the ServiceMonitor does not scrape it twice.
apiVersion: v1
kind: Service
metadata:
  {{- include "truelag.metadata" (list $ (print "-" $pod) (dict "app.kubernetes.io/component" $shard)) | nindent 2 }}
  annotations: {{- toYaml $.Values.podServices.annotations | nindent 4 }}
spec:
  type: {{ $.Values.podServices.type }}
  selector:
    statefulset.kubernetes.io/pod-name: {{ include "truelag.name" $ }}-{{ $pod }}
  ports:
    - {name: http, port: 10306, targetPort: http}
{{- end }}
{{- end }}
{{- end }}
