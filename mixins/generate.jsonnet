// Every generated file, by its path in the repository. `make mixins` writes them.
local lab = import 'lab.libsonnet';
local mixin = import 'mixin.libsonnet';
local yaml(value) =
  '# Generated from mixins/ by `make mixins`. Do not edit.\n' + std.manifestYamlDoc(value, indent_array_in_object=true, quote_keys=false);

{
  'mixins/generated/alerts.yaml': yaml(mixin.prometheusAlerts),
  'mixins/generated/rules.yaml': yaml(mixin.prometheusRules),
  'mixins/generated/slo-alert.yaml': yaml(mixin.sloAlerts),
  'mixins/generated/alertmanager.yaml': yaml(mixin.alertmanagerConfig),
  'internal/lab/alerting/alerts.yaml': yaml(lab.prometheusAlerts),
  'internal/lab/alerting/alertmanager.yaml': yaml(lab.alertmanagerConfig),
} + {
  ['mixins/generated/dashboards/' + name]: std.manifestJsonEx(mixin.grafanaDashboards[name], '  ')
  for name in std.objectFields(mixin.grafanaDashboards)
}
