// The truelag monitoring mixin. Change it by merging: (import 'mixin.libsonnet') + { _config+:: { ... } }.
(import 'config.libsonnet') +
(import 'alerts.libsonnet') +
(import 'maintenance.libsonnet') +
(import 'slo.libsonnet') +
(import 'alertmanager.libsonnet') +
{
  grafanaDashboards+:: {
    'truelag-fleet.json': (import 'dashboards/fleet.libsonnet')($._config),
    'truelag-replica.json': (import 'dashboards/replica.libsonnet')($._config),
    'truelag-pipeline.json': (import 'dashboards/pipeline.libsonnet')($._config),
  },
}
