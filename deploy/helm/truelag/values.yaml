# No image is published: build deploy/Dockerfile and push it to your own registry.
image:
  repository: truelag
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The `topologies` of truelag's config file, with one more key: topologies that name the same `shard`
# share a StatefulSet, and those that name none share "main". See ../example-values.yaml.
# These end up in a ConfigMap, so `password` is refused: use password_file or password_env.
topologies: []

# Existing Secrets, each mounted at /etc/truelag/secrets/NAME/.
secrets: []
env: []
envFrom: []
extraArgs: []

# Pods for each shard. With two, either one keeps the alerts alive, and pipelines have a standby.
replicas: 1

# Serves the requests that change state, such as `truelag maintenance`. Anyone who can reach a pod can then make them,
# unless extraArgs has a --web.config.file with a password.
adminAPI: false

# Each pod of a pair must be told of a maintenance. Inside the cluster, each has a DNS name, which `helm status` prints.
# For a backup script outside the cluster, this adds a Service for each pod.
podServices:
  enabled: false
  type: ClusterIP # or NodePort, or LoadBalancer
  annotations: {}

# A volume at /var/lib/truelag, for truelag's state and the relay logs of pipelines. Without it that path is an emptyDir,
# and a new pod, as after an upgrade or a change of config, forgets the lag's history, episodes and overrides.
persistence:
  enabled: false
  size: 12Gi # 1Gi for the state, and the sum of relay.max_size in a shard
  storageClassName: ""

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 512Mi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# Neither depends on MySQL: a database that is down must not take its monitor with it.
livenessProbe:
  httpGet: {path: /-/healthy, port: http}
readinessProbe:
  httpGet: {path: /-/ready, port: http}

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}
  endpoint: {interval: 15s} # merged into the endpoint: scheme, tlsConfig, relabelings...
prometheusRule:
  enabled: false
  labels: {}
  runbookURL: "" # where you serve docs/alerts.md
  sloAlert: false # adds TruelagLagBudgetBurn, for 99.9% of the time within 5 s

# A ConfigMap for Grafana's dashboard sidecar. One release's is enough for all.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}
