# promtool test rules alerts.test.yml
# Each story has a sample a minute. It checks all that is firing, so a rule that fires out of turn fails it too.
rule_files: [alerts.yml]

tests:
  - name: A busy stack with failing programs, and a few of each fault, is quiet
    interval: 1m
    input_series:
      - &api { series: 'up{job="fumehood-api", instance="a"}', values: 1x60 }
      - &worker { series: 'fumehood_workers{job="fumehood-api", instance="a", state="ready"}', values: 1x60 }
      - { series: 'up{job="fumehood-worker", instance="w"}', values: 1x10 0 0 1x48 }
      - { series: 'fumehood_process_start_time_seconds{job="fumehood-worker", instance="w"}', values: 1x12 2x48 }
      - { series: 'fumehood_http_requests_total{route="/v1/executions", status="200"}', values: 0+600x60 }
      - { series: 'fumehood_http_requests_total{route="/v1/executions", status="503"}', values: 0+6x60 }
      - { series: 'fumehood_http_requests_total{route="/v1/executions", status="429"}', values: 0+6x60 }
      - { series: 'fumehood_http_requests_total{route="/files", status="502"}', values: 0+600x60 }
      - { series: 'fumehood_http_requests_total{route="/readyz", status="503"}', values: 0+600x60 }
      - { series: 'fumehood_executions_total{status="failed"}', values: 0+600x60 }
      - { series: 'fumehood_execution_errors_total{code="worker_lost"}', values: 0+1x60 }
      - { series: 'fumehood_queue_depth{template="python"}', values: 5x60 }
      - { series: 'fumehood_queue_wait_seconds_count{template="python"}', values: 0+600x60 }
      - { series: 'fumehood_queue_wait_seconds_bucket{template="python", le="1"}', values: 0+600x60 }
      - { series: 'fumehood_queue_wait_seconds_bucket{template="python", le="+Inf"}', values: 0+600x60 }
      - {
          series: 'fumehood_container_failures_total{job="fumehood-worker", instance="w", operation="start"}',
          values: 1x10 2x50,
        }
      - {
          series: 'fumehood_sandboxes_ended_total{job="fumehood-worker", instance="w", reason="timeout"}',
          values: 0+9x60,
        }
      - { series: 'fumehood_egress_connections_total{decision="allowed"}', values: 0+600x60 }
      - { series: 'fumehood_egress_connections_total{decision="denied"}', values: 0+6x60 }
    promql_expr_test:
      - { eval_time: 1h, expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])' }

  - name: The api goes
    interval: 1m
    input_series:
      - { series: 'up{job="fumehood-api", instance="a"}', values: 1x4 0x20 }
    promql_expr_test:
      - { eval_time: 5m, expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})' }
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodNoApi"}', value: 1 }
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodNoApi"}', value: 1 }
          - { labels: '{alertname="FumehoodProcessDown"}', value: 1 }

  - name: The api leaves the DNS
    interval: 1m
    input_series:
      - { series: 'up{job="fumehood-api", instance="a"}', values: 1x4 stale }
    promql_expr_test:
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodNoApi"}', value: 1 }

  - name: Redis goes
    interval: 1m
    input_series:
      - *api
      - { series: 'fumehood_workers{job="fumehood-api", instance="a", state="ready"}', values: 1x4 stale }
    promql_expr_test:
      - { eval_time: 5m, expr: *firing }
      - eval_time: 6m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodRedisUnreachable"}', value: 1 }

  - name: The last worker goes
    interval: 1m
    input_series:
      - *api
      - { series: 'fumehood_workers{job="fumehood-api", instance="a", state="ready"}', values: 1x4 0x10 }
    promql_expr_test:
      - { eval_time: 6m, expr: *firing }
      - eval_time: 7m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodNoWorker"}', value: 1 }

  - name: A worker restarts three times
    interval: 1m
    input_series:
      - *api
      - *worker
      - { series: 'fumehood_process_start_time_seconds{job="fumehood-worker", instance="w"}', values: 1 2 3 4x9 }
    promql_expr_test:
      - { eval_time: 2m, expr: *firing }
      - eval_time: 3m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodRestarting"}', value: 1 }

  - name: A fifth of calls get 503, and a fifth 429
    interval: 1m
    input_series:
      - *api
      - *worker
      - { series: 'fumehood_http_requests_total{route="/v1/executions", status="200"}', values: 0+60x30 }
      - { series: 'fumehood_http_requests_total{route="/v1/executions", status="503"}', values: 0+20x30 }
      - { series: 'fumehood_http_requests_total{route="/v1/executions", status="429"}', values: 0+20x30 }
      - { series: 'fumehood_http_requests_total{route="/healthz", status="200"}', values: 0+6000x30 }
    promql_expr_test:
      - { eval_time: 4m, expr: *firing }
      - eval_time: 8m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodRequestsFailing"}', value: 1 }
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodCallersThrottled"}', value: 1 }
          - { labels: '{alertname="FumehoodRequestsFailing"}', value: 1 }

  - name: A proof fails, and later passes
    interval: 1m
    input_series:
      - *api
      - *worker
      - {
          series: 'fumehood_isolation_proofs_total{job="fumehood-worker", instance="w", runtime="runc", outcome="failed"}',
          values: 0+2x5 10x10,
        }
      - { series: 'fumehood_runtime_proved{job="fumehood-worker", instance="w", runtime="runc"}', values: 0x5 1x10 }
    promql_expr_test:
      - eval_time: 4m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodIsolationFailing"}', value: 1 }
      - { eval_time: 6m, expr: *firing }

  - name: Only the proof of root fails
    interval: 1m
    input_series:
      - *api
      - *worker
      - {
          series: 'fumehood_isolation_proofs_total{job="fumehood-worker", instance="w", runtime="runc+root", outcome="failed"}',
          values: 0+2x5,
        }
      - { series: 'fumehood_runtime_proved{job="fumehood-worker", instance="w", runtime="runc+root"}', values: 0x5 }
    promql_expr_test:
      - eval_time: 4m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodRootFailing"}', value: 1 }

  - name: A new worker builds its images, and never ends
    interval: 1m
    input_series:
      - *api
      - *worker
      - { series: 'fumehood_workers{job="fumehood-api", instance="a", state="not_ready"}', values: 1x30 }
      - { series: 'fumehood_runtime_proved{job="fumehood-worker", instance="w", runtime="default"}', values: 0x30 }
    promql_expr_test:
      - { eval_time: 19m, expr: *firing }
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodWorkerNotReady"}', value: 1 }

  - name: Docker fails
    interval: 1m
    input_series:
      - *api
      - *worker
      - { series: 'fumehood_executions_total{status="succeeded"}', values: 0+90x30 }
      - { series: 'fumehood_executions_total{status="error"}', values: 0+10x30 }
      - { series: 'fumehood_execution_errors_total{code="engine_failed"}', values: 0+10x30 }
      - {
          series: 'fumehood_container_failures_total{job="fumehood-worker", instance="w", operation="start"}',
          values: 0+10x30,
        }
    promql_expr_test:
      - { eval_time: 4m, expr: *firing }
      - eval_time: 8m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodExecutionErrors"}', value: 1 }
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodContainersFailing"}', value: 1 }
          - { labels: '{alertname="FumehoodExecutionErrors"}', value: 1 }

  - name: The queue moves, but slowly
    interval: 1m
    input_series:
      - *api
      - *worker
      - { series: 'fumehood_queue_depth{template="go"}', values: 90x30 }
      - { series: 'fumehood_queue_wait_seconds_count{template="go"}', values: 0+60x30 }
      - { series: 'fumehood_queue_wait_seconds_bucket{template="go", le="10"}', values: 0x30 }
      - { series: 'fumehood_queue_wait_seconds_bucket{template="go", le="30"}', values: 0+60x30 }
      - { series: 'fumehood_queue_wait_seconds_bucket{template="go", le="+Inf"}', values: 0+60x30 }
    promql_expr_test:
      - { eval_time: 9m, expr: *firing }
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodQueueSlow"}', value: 1 }

  - name: One template's queue has no taker
    interval: 1m
    input_series:
      - *api
      - *worker
      - { series: 'fumehood_queue_depth{template="go"}', values: 3x30 }
      - { series: 'fumehood_queue_wait_seconds_count{template="python"}', values: 0+60x30 }
    promql_expr_test:
      - { eval_time: 9m, expr: *firing }
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodQueueStuck"}', value: 1 }

  - name: A worker ends its first sandbox for memory, and later a second
    interval: 1m
    input_series:
      - *api
      - *worker
      - {
          series: 'fumehood_sandboxes_ended_total{job="fumehood-worker", instance="w", reason="memory"}',
          values: 0x4 1x29 2x20,
        }
    promql_expr_test:
      - { eval_time: 4m, expr: *firing }
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodSandboxesOutOfMemory"}', value: 1 }
      - { eval_time: 25m, expr: *firing }
      - eval_time: 36m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodSandboxesOutOfMemory"}', value: 1 }

  - name: Most of a worker's saves fail
    interval: 1m
    input_series:
      - *api
      - *worker
      - { series: 'fumehood_sandbox_saves_total{instance="w", outcome="failed"}', values: 0+2x30 }
      - { series: 'fumehood_sandbox_saves_total{instance="w", outcome="saved"}', values: 0+1x30 }
    promql_expr_test:
      - { eval_time: 14m, expr: *firing }
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodSavesFailing"}', value: 1 }

  - name: Programs keep asking for hosts that they may not reach
    interval: 1m
    input_series:
      - *api
      - *worker
      - { series: 'fumehood_egress_connections_total{decision="denied", reason="no_rule"}', values: 0+120x30 }
    promql_expr_test:
      - { eval_time: 9m, expr: *firing }
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodEgressDenied"}', value: 1 }

  - name: Redis and the disk fill up, until storage takes no writes
    interval: 1m
    input_series:
      - *api
      - *worker
      - { series: 'fumehood_redis_memory_bytes{instance="a", state="used"}', values: 10x4 58x30 }
      - { series: 'fumehood_redis_memory_bytes{instance="a", state="max"}', values: 100x35 }
      - { series: 'fumehood_storage_bytes{instance="a", state="used"}', values: 10x4 70x30 }
      - { series: 'fumehood_storage_bytes{instance="a", state="free"}', values: 90x4 30x30 }
      - { series: 'fumehood_store_writable{instance="a", store="storage"}', values: 1x19 0x15 }
    promql_expr_test:
      - { eval_time: 14m, expr: *firing }
      - eval_time: 25m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="FumehoodRedisFilling"}', value: 1 }
          - { labels: '{alertname="FumehoodStorageFilling"}', value: 1 }
          - { labels: '{alertname="FumehoodStoreNotWritable"}', value: 1 }
