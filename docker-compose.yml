name: fumehood

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging:
    driver: json-file
    options: { max-size: 20m, max-file: "5" }

# For image builds. With no value here, each is passed on only if it is set.
x-proxies: &proxies
  HTTP_PROXY:
  HTTPS_PROXY:
  NO_PROXY:
  http_proxy:
  https_proxy:
  no_proxy:

x-fumehood: &fumehood
  <<: *service
  build:
    context: .
    dockerfile: deploy/Dockerfile
    network: ${FUMEHOOD_BUILD_NETWORK:-default}
    args:
      <<: *proxies
      NODE_IMAGE: ${FUMEHOOD_NODE_IMAGE:-node:24-trixie-slim}
  depends_on:
    redis: { condition: service_healthy }
  read_only: true
  cap_drop: [ALL]
  # Longer than FUMEHOOD_SHUTDOWN_GRACE_MS, so that running executions can end, and sandboxes can be saved after that.
  stop_grace_period: 5m

# For traces: see docs/monitoring.md#traces.
x-traces: &traces
  OTEL_SDK_DISABLED: ${OTEL_SDK_DISABLED:-}
  OTEL_SERVICE_NAME: ${OTEL_SERVICE_NAME:-}
  OTEL_RESOURCE_ATTRIBUTES: ${OTEL_RESOURCE_ATTRIBUTES:-}
  OTEL_TRACES_EXPORTER: ${OTEL_TRACES_EXPORTER:-}
  OTEL_TRACES_SAMPLER: ${OTEL_TRACES_SAMPLER:-}
  OTEL_TRACES_SAMPLER_ARG: ${OTEL_TRACES_SAMPLER_ARG:-}
  OTEL_BSP_SCHEDULE_DELAY: ${OTEL_BSP_SCHEDULE_DELAY:-}
  OTEL_BSP_MAX_QUEUE_SIZE: ${OTEL_BSP_MAX_QUEUE_SIZE:-}
  OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: ${OTEL_EXPORTER_OTLP_TRACES_ENDPOINT:-}
  OTEL_EXPORTER_OTLP_PROTOCOL: ${OTEL_EXPORTER_OTLP_PROTOCOL:-}
  OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: ${OTEL_EXPORTER_OTLP_TRACES_PROTOCOL:-}
  OTEL_EXPORTER_OTLP_HEADERS: ${OTEL_EXPORTER_OTLP_HEADERS:-}
  OTEL_EXPORTER_OTLP_TRACES_HEADERS: ${OTEL_EXPORTER_OTLP_TRACES_HEADERS:-}
  OTEL_EXPORTER_OTLP_COMPRESSION: ${OTEL_EXPORTER_OTLP_COMPRESSION:-}
  OTEL_EXPORTER_OTLP_TRACES_COMPRESSION: ${OTEL_EXPORTER_OTLP_TRACES_COMPRESSION:-}
  OTEL_EXPORTER_OTLP_TIMEOUT: ${OTEL_EXPORTER_OTLP_TIMEOUT:-}
  OTEL_EXPORTER_OTLP_TRACES_TIMEOUT: ${OTEL_EXPORTER_OTLP_TRACES_TIMEOUT:-}
  OTEL_EXPORTER_OTLP_CERTIFICATE: ${OTEL_EXPORTER_OTLP_CERTIFICATE:-}
  OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE: ${OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE:-}
  OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE: ${OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE:-}
  OTEL_EXPORTER_OTLP_TRACES_CLIENT_CERTIFICATE: ${OTEL_EXPORTER_OTLP_TRACES_CLIENT_CERTIFICATE:-}
  OTEL_EXPORTER_OTLP_CLIENT_KEY: ${OTEL_EXPORTER_OTLP_CLIENT_KEY:-}
  OTEL_EXPORTER_OTLP_TRACES_CLIENT_KEY: ${OTEL_EXPORTER_OTLP_TRACES_CLIENT_KEY:-}

x-environment: &environment
  <<: *traces
  REDIS_URL: redis://redis:6379
  FUMEHOOD_REDIS_PASSWORD_FILE: /run/fumehood/redis-password
  FUMEHOOD_CONFIG: /etc/fumehood/fumehood.yaml
  FUMEHOOD_LOG_LEVEL: ${FUMEHOOD_LOG_LEVEL:-}
  FUMEHOOD_STORAGE_URL: ${FUMEHOOD_STORAGE_URL:-file:///storage}

x-worker-environment: &worker-environment
  <<: *environment
  FUMEHOOD_WORKER_CPUS: ${FUMEHOOD_WORKER_CPUS:-}
  FUMEHOOD_WORKER_MEMORY_MB: ${FUMEHOOD_WORKER_MEMORY_MB:-}
  FUMEHOOD_WORKER_SANDBOXES: ${FUMEHOOD_WORKER_SANDBOXES:-}
  FUMEHOOD_PREBUILD_TEMPLATES: ${FUMEHOOD_PREBUILD_TEMPLATES:-}
  FUMEHOOD_SHARE_IMAGES: ${FUMEHOOD_SHARE_IMAGES:-}
  FUMEHOOD_IMAGE_CACHE_MB: ${FUMEHOOD_IMAGE_CACHE_MB:-}

x-ask-readiness: &ask-readiness "fetch('http://127.0.0.1:9464/readyz').then((r) => process.exit(r.ok ? 0 : 1))"

x-healthcheck: &healthcheck
  test: [CMD, node, -e, *ask-readiness]
  interval: 5s
  timeout: 10s
  retries: 3

services:
  api:
    <<: *fumehood
    command: [api]
    environment:
      <<: *environment
      FUMEHOOD_API_KEY: ${FUMEHOOD_API_KEY:-}
      FUMEHOOD_MAX_BODY_BYTES: ${FUMEHOOD_MAX_BODY_BYTES:-}
      FUMEHOOD_PREVIEW_DOMAIN: ${FUMEHOOD_PREVIEW_DOMAIN:-}
      # A rewrite every 20 minutes takes what was erased or has expired out of Redis's file.
      FUMEHOOD_REDIS_REWRITE_INTERVAL_MS: "1200000"
    ports: ["127.0.0.1:${FUMEHOOD_PORT:-8080}:8080"]
    networks: [edge, store, metrics]
    volumes:
      - api-data:/data
      - ${FUMEHOOD_STORAGE_DIR:-storage}:/storage:z
      - secrets:/run/fumehood:ro
      # With z, Docker labels the folder so that SELinux lets containers read it.
      - ./config:/etc/fumehood:ro,z
    healthcheck: { <<: *healthcheck, start_period: 1m }

  worker:
    <<: *fumehood
    command: [worker]
    deploy:
      replicas: ${FUMEHOOD_DOCKER_WORKERS:-1}
    # The socket's owner. Its group has another number on every host.
    user: "0:0"
    # With no capabilities, root needs the api's group to share the storage folder with it.
    group_add: [node]
    # SELinux would keep the container from the socket.
    security_opt: [no-new-privileges:true, label:disable]
    # For the values of secrets and FUMEHOOD_ENCRYPTION_KEY, which the api must not have.
    env_file: &worker-secrets [{ path: worker-secrets/env, required: false }]
    environment:
      <<: [*worker-environment, *proxies]
      FUMEHOOD_DATA_DIR: /var/lib/fumehood
      FUMEHOOD_RUNTIME: ${FUMEHOOD_RUNTIME:-}
      FUMEHOOD_DEBIAN_IMAGE: ${FUMEHOOD_DEBIAN_IMAGE:-}
      FUMEHOOD_NODE_IMAGE: ${FUMEHOOD_NODE_IMAGE:-}
    networks: [store, metrics, egress]
    volumes:
      # This socket is root on the host. No other service may have it.
      - ${FUMEHOOD_DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - worker-data:/var/lib/fumehood
      - ${FUMEHOOD_STORAGE_DIR:-storage}:/storage:z
      # This has no z: SELinux does not confine the worker, and should keep other containers from these files.
      - ./worker-secrets/files:/run/secrets:ro
      - secrets:/run/fumehood:ro
      - ./config:/etc/fumehood:ro,z
    # The first start builds the images.
    healthcheck: { <<: *healthcheck, start_period: 20m }

  # This worker makes its containers itself, and has no socket. See docs/worker-image.md.
  worker-bubblewrap:
    <<: *fumehood
    profiles: [bubblewrap]
    build:
      context: .
      dockerfile: deploy/worker/Dockerfile
      network: ${FUMEHOOD_BUILD_NETWORK:-default}
      args:
        <<: *proxies
        DEBIAN_IMAGE: ${FUMEHOOD_DEBIAN_IMAGE:-debian:13-slim}
        NODE_IMAGE: ${FUMEHOOD_NODE_IMAGE:-node:24-trixie-slim}
    # The image's first command uses these, and gives them up before the worker starts.
    cap_add: [SYS_ADMIN, CHOWN, SETUID, SETGID]
    security_opt: [no-new-privileges:true, seccomp:unconfined, apparmor:unconfined, label:disable]
    env_file: *worker-secrets
    environment:
      <<: *worker-environment
      FUMEHOOD_PRIVATE_REGISTRIES: ${FUMEHOOD_PRIVATE_REGISTRIES:-}
    networks:
      store:
      egress:
      # Prometheus finds workers by this name.
      metrics: { aliases: [worker] }
    tmpfs: ["/tmp:size=64m"]
    volumes:
      - bubblewrap-data:/data
      - ${FUMEHOOD_STORAGE_DIR:-storage}:/storage:z
      - ./worker-secrets/files:/run/secrets:ro
      - secrets:/run/fumehood:ro
      - ./config:/etc/fumehood:ro,z
    healthcheck:
      <<: *healthcheck
      # The check would otherwise run as root, with the container's capabilities.
      test: [CMD, setpriv, --reuid=65534, --regid=65534, --clear-groups, node, -e, *ask-readiness]
      start_period: 5m

  redis:
    <<: *service
    image: ${FUMEHOOD_REDIS_IMAGE:-redis:7.4-alpine}
    entrypoint: [sh, /etc/fumehood-redis/start.sh]
    environment:
      FUMEHOOD_REDIS_MAX_MEMORY: ${FUMEHOOD_REDIS_MAX_MEMORY:-1gb}
    networks: [store]
    volumes:
      - redis-data:/data
      - secrets:/run/fumehood
      - ./deploy/redis:/etc/fumehood-redis:ro,z
    healthcheck:
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /run/fumehood/redis-password) redis-cli ping | grep -q PONG"]
      interval: 2s
      timeout: 5s
      retries: 5
      start_period: 1m

  prometheus:
    <<: *service
    image: ${FUMEHOOD_PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    command: [--config.file=/etc/fumehood-prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    cap_drop: [ALL]
    networks: [metrics, monitoring]
    volumes:
      - prometheus-data:/prometheus
      - ./deploy/prometheus:/etc/fumehood-prometheus:ro,z
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 5s
      timeout: 5s
      retries: 3
      start_period: 1m

  grafana:
    <<: *service
    profiles: [grafana]
    image: ${FUMEHOOD_GRAFANA_IMAGE:-grafana/grafana:12.1.1}
    cap_drop: [ALL]
    environment:
      GF_PATHS_PROVISIONING: /etc/fumehood-grafana/provisioning
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/fumehood-grafana/dashboards/fumehood.json
      # Whoever reaches the port may look, and nobody may edit, so there is no default password to forget.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      # Each of these would call Grafana's own servers.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports: ["127.0.0.1:${FUMEHOOD_GRAFANA_PORT:-3000}:3000"]
    networks: [monitoring]
    depends_on:
      prometheus: { condition: service_healthy }
    volumes:
      - ./deploy/grafana:/etc/fumehood-grafana:ro,z
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 5s
      timeout: 5s
      retries: 3
      start_period: 2m

networks:
  edge:
  # The workers' way out, to the hosts that programs are allowed. Programs' own containers are on no network.
  egress:
  # Grafana's port, and Prometheus's way to an Alertmanager and to workers on other machines.
  monitoring:
  store: { internal: true }
  metrics: { internal: true }

volumes:
  api-data:
  worker-data:
  bubblewrap-data:
  storage:
  redis-data:
  prometheus-data:
  secrets:
