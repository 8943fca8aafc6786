# docs/kubernetes.md explains these values. values.schema.json refuses any other.

# This is the worker image, from deploy/worker/Dockerfile. Apis run from it too.
image:
  repository: localhost/fumehood/worker
  # The default is the chart's appVersion. A digest takes the place of the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  # These are the names of Secrets.
  pullSecrets: []

# This is the text of the config file. Running pods take up a change, with no restart.
config: ""
# These are more settings for apis and workers, such as FUMEHOOD_LOG_LEVEL or OTEL_EXPORTER_OTLP_ENDPOINT.
settings: {}
# This names a Secret to use in place of the one that the chart generates.
existingSecret: ""
# A pod that is told to stop gives running work this long. It covers the longest execution under the default limits.
drainSeconds: 720
# This stops the workers, and has the apis' pods wait for commands such as `fumehood restore`.
maintenance: false
# Set this if pods have IPv6 addresses first, or only those.
ipv6: false

# Apis and workers both get these.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
serviceAccount:
  annotations: {}

api:
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}

worker:
  replicas: 1
  # Programs run inside these limits. They get three quarters of the memory, and with no limit on CPU, all the node's cores.
  # Kubernetes reserves the whole limit where there is no request.
  resources:
    requests: { cpu: 500m }
    limits: { memory: 4Gi }
  # Images from storage may take this much of a node's disk for each worker.
  imageCacheMb: 8192
  # This many workers may drain at once, in an upgrade of the cluster's nodes.
  maxUnavailable: 1
  # This names a Secret with the values of the config file's `secrets`. Each is a variable, and a file in /run/secrets/fumehood.
  existingSecret: ""
  # This names a Secret of the type kubernetes.io/dockerconfigjson, for templates with an `image`.
  registrySecret: ""
  # These are profiles on the nodes, for the worker itself. docs/worker-image.md says what they must allow.
  seccompProfile: { type: Unconfined }
  appArmorProfile: { type: Unconfined }
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  # This needs KEDA, and a Prometheus that has the metrics.
  autoscaling:
    enabled: false
    prometheusUrl: ""
    minReplicas: 1
    maxReplicas: 10
    # There is a worker for each of this many executions, waiting or running, or for each of this many sandboxes.
    executionsPerWorker: 8
    sandboxesPerWorker: 32

service:
  type: ClusterIP
  port: 8080
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

# With a domain, sandboxes' ports get URLs below it, and the Ingress gets a wildcard rule.
previews:
  domain: ""
  tlsSecret: ""

redis:
  # With no URL, the chart runs a Redis. With sentinels, the URL's host is the name of their primary.
  url: ""
  sentinels: []
  # This names a Secret with `password`, and with `sentinel-password` if the sentinels have one.
  existingSecret: ""
  bundled:
    image: redis:7.4-alpine
    maxMemoryMb: 1024
    volumeGib: 8
    storageClass: ""
    nodeSelector: {}
    tolerations: []

storage:
  # With neither a URL nor a claim, the chart runs an S3 server.
  url: ""
  endpoint: ""
  region: ""
  # This names a Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. With none, the service account's role is used.
  existingSecret: ""
  # This names a ReadWriteMany claim, for a shared folder in place of S3.
  existingClaim: ""
  bundled:
    image: dxflrs/garage:v2.2.0
    volumeGib: 50
    storageClass: ""
    nodeSelector: {}
    tolerations: []

networkPolicy:
  enabled: true
  # These peers may call the api. With none, all may.
  apiFrom: []
  metricsFrom: [{ namespaceSelector: {} }]
  # These are more rules for apis and workers, as for a collector of traces or a private registry.
  extraEgress: []

# These need the Prometheus Operator. It finds them by `labels`.
monitoring:
  serviceMonitor: false
  alerts: false
  labels: {}
