local g = import 'grafana.libsonnet';

function(config)
  local scope = ['job=~"$job"', 'topology="$topology"'];
  local m(metric, matcher='') = g.series(config, scope + ['pipeline="$pipeline"'])('pipeline_' + metric, matcher);
  local asReplica = g.series(config, scope + ['server="$pipeline"']);
  local gauge(metric) = 'max(%s)' % m(metric);
  local rate(metric, by='') = 'sum by (%s) (rate(%s[$__rate_interval]))' % [by, m(metric)];
  local rateBy(metric, label) = g.query(rate(metric, label), '{{%s}}' % label);
  local latency(quantile) = g.query('histogram_quantile(%g, %s)' % [quantile, rate('stage_duration_seconds_bucket', 'stage, le')], '{{stage}}');

  g.dashboard(config, 'Pipeline', "One of truelag's pipelines, stage by stage.", [
    g.variable('topology', g.series(config, scope[:1])('pipeline_state')),
    g.variable('pipeline', g.series(config, scope)('pipeline_state')),
  ], [
    g.line(4, [
      g.stat('Lag', 'The age of the oldest transaction that the target lacks.', 's', 'max(%s)' % asReplica('lag_seconds'))
      + g.thresholds([[config.lagNoticeableSeconds, 'orange'], [config.lagHighSeconds, 'red']]),
      g.stat('State', 'A second instance shows as standby.', 'none', 'max by (state) (%s == 1)' % m('state'), '{{state}}'),
      g.stat('Workers in use', 'Fewer than configured after lock conflicts, and one in safe mode.', 'none', gauge('active_workers')),
      g.stat('Safe mode', 'Slow, and blind to missing rows: only for a start that overlaps the data in the target.', 'bool_on_off', gauge('safe_mode')) + g.thresholds([[1, 'orange']]),
    ]),
    g.line(9, [
      g.timeseries('Actual against ideal QPS', 'Source row changes a second. Ideal is the rate if truelag itself took no time. While there is lag: close to ideal, the target is the limit; far under it, truelag or its source is.', 'rowsps', [
        g.query(rate('rows_applied_total'), 'actual'),
        g.query(gauge('ideal_qps'), 'ideal'),
      ]) + g.override('ideal', g.dashed),
      g.timeseries('Batch against its limit', 'Mean row changes in a target transaction. With a standing queue: far under the limit, raise workers; at the limit with short transactions, raise batch.', 'short', [
        g.query(gauge('batch_rows'), 'batch'),
        g.query(gauge('batch_limit_rows'), 'limit'),
      ]) + g.override('limit', g.dashed),
    ]),
    g.line(8, [
      g.timeseries('Lag', 'Time spent before a transaction was read, and after.', 's', [
        g.query('max(%s)' % asReplica('receive_lag_seconds'), 'receive'),
        g.query('max(%s)' % asReplica('apply_lag_seconds'), 'apply'),
      ]) + g.stacked,
      g.timeseries('Queue', 'Row changes waiting for a worker. A standing queue means that the target is the limit.', 'short', [g.query(gauge('queue_rows'), 'rows')]),
      g.timeseries('Binlog file gaps', 'Files from the source to each stage. A growing gap to relay points to the network or the source; one between relay and apply points to the target.', 'none', [
        g.query('max by (stage) (%s)' % m('binlog_file_gap'), '{{stage}}'),
      ]),
      g.timeseries('Relay log', 'At its limit, fetching pauses. Empty without a relay log.', 'bytes', [
        g.query(gauge('relay_bytes'), 'size'),
        g.query(gauge('relay_limit_bytes'), 'limit'),
      ]) + g.override('limit', g.dashed),
    ]),
    g.row('Copy'),
    g.line(4, [
      g.stat('Copied', "The share of the rows, by the source's estimate. It is 100% only when nothing is left to copy.", 'percentunit', 'min(%s)' % m('copy_progress_ratio')),
      g.stat('Tables left', 'Tables whose copy is not finished.', 'none', gauge('copy_remaining_tables')),
      g.stat('Time left', 'For the remaining rows, at the rate of the last minute. Indexes may take longer.', 's', gauge('copy_remaining_seconds')),
      g.stat('Without progress', 'The time since the copy last made progress.', 's', gauge('copy_idle_seconds')) + g.thresholds([[config.copyStalledSeconds, 'orange']]),
    ]),
    g.line(6, [
      g.timeseries('Rows copied', 'Rows that the copy writes to the target in a second. None are written while it only builds indexes.', 'rowsps', [g.query(rate('copy_rows_total'), 'rows')]),
    ]),
    g.row('Stages'),
    g.line(8, [
      g.timeseries('Stage latency, median', 'How long one unit of work takes in each stage.', 's', [latency(0.5)]),
      g.timeseries('Stage latency, 99th percentile', 'The slowest units of work in each stage.', 's', [latency(0.99)]),
      g.timeseries('Stage rates', 'What each stage handles in a second. Compacted rows never reach the target.', 'ops', [
        g.query(rate('events_read_total'), 'events read'),
        g.query(rate('transactions_applied_total'), 'transactions applied'),
        g.query(rate('rows_compacted_total'), 'rows compacted'),
      ]),
    ]),
    g.line(8, [
      g.timeseries('Rows by operation', 'Source row changes applied, counted before compaction.', 'rowsps', [rateBy('rows_applied_total', 'operation')]) + g.stacked,
      g.timeseries('Rows by worker', 'Uneven workers point to hot rows or to tables without a key.', 'rowsps', [rateBy('worker_rows_total', 'worker')]) + g.stacked,
      g.timeseries('Retries and skips', 'Batches that were redone, and changes that were left out, by the reason.', 'ops', [
        g.query(rate('retries_total', 'reason'), 'retry: {{reason}}'),
        g.query(rate('skipped_total', 'reason'), 'skip: {{reason}}'),
      ]),
    ]),
  ])
