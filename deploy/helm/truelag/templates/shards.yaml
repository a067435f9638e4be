{{- range $shard, $config := include "truelag.shards" . | fromJson }}
{{- $name := printf "%s-%s" (include "truelag.name" $) $shard }}
{{- $component := dict "app.kubernetes.io/component" $shard }}
{{- $metadata := include "truelag.metadata" (list $ (print "-" $shard) $component) }}
{{- $selector := merge (include "truelag.selector" $ | fromYaml) $component }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- $metadata | nindent 2 }}
data:
  truelag.yaml: | {{- toYaml $config | nindent 4 }}
---
# The status page and the throttle of this shard's topologies.
apiVersion: v1
kind: Service
metadata: {{- $metadata | nindent 2 }}
spec:
  selector: {{- toYaml $selector | nindent 4 }}
  ports:
    - {name: http, port: 10306, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- $metadata | nindent 2 }}
spec:
  serviceName: {{ include "truelag.name" $ }}
  replicas: {{ $.Values.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge dict $selector $.Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (dict "checksum/config" (toYaml $config | sha256sum)) $.Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {{- toYaml $.Values.podSecurityContext | nindent 8 }}
      {{- pick $.Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" | toYaml | nindent 6 }}
      containers:
        - name: truelag
          image: "{{ $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - run
            - --config.file=/etc/truelag/config/truelag.yaml
            - --web.listen-address=:10306
            - --log.format=json
            {{- /* truelag refuses a flag that is given twice. */}}
            {{- if and $.Values.adminAPI (not (has "--web.enable-admin-api" $.Values.extraArgs)) }}
            - --web.enable-admin-api
            {{- end }}
            {{- with $.Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: http, containerPort: 10306}
          env:
            # The default of --storage.path. With the flag itself, a volume that cannot be written would stop the monitoring.
            - {name: STATE_DIRECTORY, value: /var/lib/truelag}
            {{- with $.Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- pick $.Values "envFrom" "resources" "securityContext" "livenessProbe" "readinessProbe" | toYaml | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/truelag/config, readOnly: true}
            - {name: data, mountPath: /var/lib/truelag}
            {{- range $i, $secret := $.Values.secrets }}
            - {name: secret-{{ $i }}, mountPath: /etc/truelag/secrets/{{ $secret }}, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        {{- range $i, $secret := $.Values.secrets }}
        - {name: secret-{{ $i }}, secret: {secretName: {{ quote $secret }}, defaultMode: 0440}}
        {{- end }}
        {{- if not $.Values.persistence.enabled }}
        - {name: data, emptyDir: {}}
        {{- else }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ $.Values.persistence.size }}}}
        {{- with $.Values.persistence.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        {{- end }}
{{- end }}
