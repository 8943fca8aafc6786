# Copied from deploy/prometheus/alerts.yml by: npm run deploy-files
# Programs that fail, time out or run out of memory are the callers' business, and raise no alert.
# alerts.test.yml shows when each rule fires, and when it does not.
groups:
  - name: fumehood-availability
    rules:
      - alert: FumehoodNoApi
        expr: absent(up{job="fumehood-api"} == 1)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No api answers, so no call is served.
          action: Read the end of the api's log, which names a bad setting or the faulty line of the config file.

      # An api that can't read Redis leaves this gauge out.
      - alert: FumehoodRedisUnreachable
        expr: up{job="fumehood-api"} == 1 unless on (instance) fumehood_workers
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The api at {{ $labels.instance }} can't reach Redis, and answers 503.
          action: Start Redis, or mend REDIS_URL or the password. The api's log has the cause, and it reconnects by itself.

      - alert: FumehoodStoreNotWritable
        expr: fumehood_store_writable == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The process at {{ $labels.instance }} can't write to {{ $labels.store }}, and takes no work.
          action: Read its /readyz, which names the cause, such as a full disk or a replica. It recovers by itself.

      - alert: FumehoodRedisFilling
        expr: max(fumehood_redis_memory_bytes{state="used"}) / (max(fumehood_redis_memory_bytes{state="max"}) > 0) > 0.55
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Redis has used {{ $value | humanizePercentage }} of its maxmemory. A lone key is refused from about 60%.
          action: Raise maxmemory, or have callers lower retentionMs.

      - alert: FumehoodStorageFilling
        expr: max(fumehood_storage_bytes{state="used"}) > 2 * min(fumehood_storage_bytes{state="free"})
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Results take two thirds of the room on the storage folder's disk.
          action: Give it a larger disk, lower storedMb, or have callers lower retentionMs.

      - alert: FumehoodNoWorker
        expr: max(fumehood_workers{state="ready"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker is ready, so executions only queue.
          action: Read the api's /readyz for the cause. Start a worker, or run `fumehood doctor` on its host.

      - alert: FumehoodProcessDown
        expr: up{job=~"fumehood-api|fumehood-worker"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} at {{ $labels.instance }} can't be scraped."
          action: Check its machine and its log. If it was retired, take it out of Prometheus's targets.

      - alert: FumehoodRestarting
        expr: changes(fumehood_process_start_time_seconds[30m]) >= 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} at {{ $labels.instance }} keeps restarting."
          action: Read its log, and look for the OOM killer in the host's. If a worker was killed, lower FUMEHOOD_WORKER_MEMORY_MB.

      # /readyz has rules of its own. 501, 502 and 507 answer what a caller asked of a sandbox.
      - alert: FumehoodRequestsFailing
        expr: |
          sum(rate(fumehood_http_requests_total{status=~"500|503", route!="/readyz"}[5m]))
            / sum(rate(fumehood_http_requests_total{route!~"/healthz|/readyz"}[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls get 500 or 503."
          action: >-
            Make a call, and read the reply. For store_full, give Redis or storage more room, as the reply says.
            If no worker has room for a sandbox, add one. For a 500, find its requestId in the api's log.

  - name: fumehood-workers
    rules:
      # A new worker has proved nothing while it builds its images, so the rule also wants a proof that failed.
      - alert: FumehoodIsolationFailing
        expr: |
          increase(fumehood_isolation_proofs_total{outcome="failed", runtime!~".+[+]root"}[5m]) > 0
            unless on (instance, runtime) fumehood_runtime_proved == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The worker at {{ $labels.instance }} can't prove its isolation under {{ $labels.runtime }}, and runs nothing there.
          action: Run `fumehood doctor` on that worker. It names the protection that fails, and the remedy.

      - alert: FumehoodRootFailing
        expr: |
          increase(fumehood_isolation_proofs_total{outcome="failed", runtime=~".+[+]root"}[5m]) > 0
            unless on (instance, runtime) fumehood_runtime_proved == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The worker at {{ $labels.instance }} can't prove {{ $labels.runtime }}, and offers no template with root there.
          action: Run `fumehood doctor` on that worker. It names what the host lacks.

      - alert: FumehoodWorkerNotReady
        expr: max(fumehood_workers{state="not_ready"}) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: A worker has taken no jobs for longer than a first start needs.
          action: Read /readyz on each worker's metrics port for the cause, and run `fumehood doctor` there.

      - alert: FumehoodExecutionErrors
        expr: |
          sum by (code) (rate(fumehood_execution_errors_total{code!~"checker_failed|not_approved"}[5m]))
            / scalar(sum(rate(fumehood_executions_total[5m]))) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of executions end in {{ $labels.code }}, through no fault of the program."
          action: >-
            For queue_timeout, add workers. For worker_lost, find why workers die. For engine_failed, read Docker's log.
            For worker_refused, give apis and workers the same version and config file. Otherwise read the workers' logs.

      - alert: FumehoodContainersFailing
        expr: rate(fumehood_container_failures_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Docker keeps failing to {{ $labels.operation }} containers for the worker at {{ $labels.instance }}.
          action: Check the free space under Docker's data folder, and read Docker's log on that host.

  - name: fumehood-capacity
    rules:
      - alert: FumehoodQueueSlow
        expr: histogram_quantile(0.95, sum by (le, template) (rate(fumehood_queue_wait_seconds_bucket[5m]))) > 10
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Executions of {{ $labels.template }} wait over 10 s for a worker.
          action: Add a worker on another machine. If the workers' cores are idle, raise FUMEHOOD_WORKER_CPUS.

      # A wait is measured when it ends, so the rule above is blind to a queue that nobody serves.
      - alert: FumehoodQueueStuck
        expr: |
          max by (template) (fumehood_queue_depth) > 0
            unless on (template) rate(fumehood_queue_wait_seconds_count[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Executions of {{ $labels.template }} are queued, and none is being started.
          action: If the workers are full, add one. Otherwise run `fumehood images list` on them, and build that template.

      - alert: FumehoodSandboxesOutOfMemory
        expr: increase(fumehood_sandboxes_ended_total{reason="memory"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: The worker at {{ $labels.instance }} ran out of memory, and a sandbox ended for it.
          action: Lower FUMEHOOD_WORKER_SANDBOXES or sandboxes.memoryMb, or add a worker.

      - alert: FumehoodSavesFailing
        expr: |
          sum by (instance) (rate(fumehood_sandbox_saves_total{outcome="failed"}[10m]))
            / sum by (instance) (rate(fumehood_sandbox_saves_total[10m])) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Most saves of sandboxes fail on the worker at {{ $labels.instance }}.
          action: Search its log for "a sandbox could not be saved", and check that storage has room.

      - alert: FumehoodCallersThrottled
        expr: |
          sum(rate(fumehood_http_requests_total{status="429"}[5m]))
            / sum(rate(fumehood_http_requests_total{route!~"/healthz|/readyz"}[5m])) > 0.1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls get 429."
          action: Find the keyId on the api's log lines with that status. Mend that caller, or raise its quota.

  - name: fumehood-egress
    rules:
      - alert: FumehoodEgressDenied
        expr: sum by (reason) (rate(fumehood_egress_connections_total{decision="denied"}[5m])) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Programs are refused more than one connection a second ({{ $labels.reason }}).
          action: Run `fumehood egress log --summary` to see the hosts. Allow those that are needed, or revoke a key that is probing.
