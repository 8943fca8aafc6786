// Defines the schema of the chart's values, from which values.schema.json is written. deploy/helm/fumehood/values.yaml has their
// meanings, and templates/check-values.yaml the checks that a schema can't put into words.
import { z } from 'zod';
import { variablesSchema } from '../../src/server/settings.js';

/** The chart or the worker image sets these, or they mean nothing in a pod. */
const RESERVED_SETTING =
  /^(DOCKER_|REDIS_|FUMEHOOD_(API_KEY|BUNDLE_DIR|CONFIG|DATA_DIR|ENCRYPTION_KEY|ENGINE|IMAGE_CACHE_MB|INSTALL_IMAGES|MICROVM_ACCEL|(\w+_)?(HOST|PORT|URL)|PREVIEW_DOMAIN|REDIS_(IMAGE|PASSWORD_FILE|SENTINEL\w+)|ROOTFS_DIR|RUNTIME|SHUTDOWN_GRACE_MS)$)/;
const OPEN_SETTINGS = Object.keys(variablesSchema.shape).filter((name) => !RESERVED_SETTING.test(name));

const HOST = '[a-z0-9]([a-z0-9.-]*[a-z0-9])?';

function emptyOr(pattern: string): z.ZodString {
  return z.string().regex(new RegExp(`^(${pattern})?$`));
}

const objectName = emptyOr(HOST);
const imageName = z.string().regex(/^[\w.:/@-]+$/);
const httpUrl = emptyOr(String.raw`https?://[^\s@]+`);
const texts = z.record(z.string(), z.string());
/** Kubernetes checks these itself. */
const anyObject = z.looseObject({});
const count = z.int().min(1).max(10_000);

const cpu = z.union([z.number().positive(), z.string().regex(/^(\d+(\.\d+)?|\d+m)$/)]);
/** A bare number would be bytes, and `m` thousandths of a byte. */
const bytes = z.string().regex(/^\d+(\.\d+)?[MGT]i?$/);
const quantities = z.strictObject({ cpu: cpu.optional(), memory: bytes, 'ephemeral-storage': bytes.optional() });
const profile = z.strictObject({ type: z.enum(['Unconfined', 'Localhost']), localhostProfile: z.string().optional() });

const placement = { nodeSelector: texts, tolerations: z.array(anyObject) };
const pods = {
  ...placement,
  replicas: z.int().min(0).max(10_000),
  resources: z.strictObject({ requests: quantities.partial(), limits: quantities }),
  affinity: anyObject,
  priorityClassName: objectName,
  podAnnotations: texts,
  podLabels: texts,
};
const bundledServer = {
  ...placement,
  image: imageName,
  volumeGib: z.int().min(1).max(65_536),
  storageClass: objectName,
};

const valuesSchema = z.strictObject({
  /** These two are for a chart that has this one as a dependency. */
  global: anyObject.optional(),
  enabled: z.boolean().optional(),
  image: z.strictObject({
    repository: z.string().regex(/^([\w.-]+(:\d+)?\/)?[a-z0-9._/-]+$/),
    tag: emptyOr(String.raw`\w[\w.-]*`),
    digest: emptyOr('sha256:[0-9a-f]{64}'),
    pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']),
    pullSecrets: z.array(objectName.min(1)),
  }),
  config: z.string(),
  settings: z.strictObject(Object.fromEntries(OPEN_SETTINGS.map((name) => [name, z.unknown().optional()]))),
  existingSecret: objectName,
  drainSeconds: z.int().min(0).max(3600),
  maintenance: z.boolean(),
  ipv6: z.boolean(),
  extraEnv: z.array(anyObject),
  extraVolumes: z.array(anyObject),
  extraVolumeMounts: z.array(anyObject),
  serviceAccount: z.strictObject({ annotations: texts }),
  api: z.strictObject(pods),
  worker: z.strictObject({
    ...pods,
    imageCacheMb: z.int().min(1).max(1_048_576),
    maxUnavailable: z.union([count, z.string().regex(/^[1-9]\d?%$/)]),
    existingSecret: objectName,
    registrySecret: objectName,
    seccompProfile: profile,
    appArmorProfile: profile,
    autoscaling: z.strictObject({
      enabled: z.boolean(),
      prometheusUrl: httpUrl,
      minReplicas: count,
      maxReplicas: count,
      executionsPerWorker: count,
      sandboxesPerWorker: count,
    }),
  }),
  service: z.strictObject({
    type: z.enum(['ClusterIP', 'NodePort', 'LoadBalancer']),
    port: z.int().min(1).max(65_535),
    annotations: texts,
  }),
  ingress: z.strictObject({
    enabled: z.boolean(),
    className: objectName,
    host: emptyOr(HOST),
    tlsSecret: objectName,
    annotations: texts,
  }),
  previews: z.strictObject({ domain: emptyOr(String.raw`${HOST}(:\d+)?`), tlsSecret: objectName }),
  redis: z.strictObject({
    url: emptyOr(String.raw`rediss?://[^\s/?#]+(/\d*)?`),
    sentinels: z.array(z.string().regex(/^[\w.:[\]-]+$/)).max(64),
    existingSecret: objectName,
    bundled: z.strictObject({ ...bundledServer, maxMemoryMb: z.int().min(64).max(1_048_576) }),
  }),
  storage: z.strictObject({
    url: emptyOr(String.raw`s3://[a-z0-9][\w.-]+(/[\w./-]*)?`),
    endpoint: httpUrl,
    region: emptyOr('[a-z0-9-]+'),
    existingSecret: objectName,
    existingClaim: objectName,
    bundled: z.strictObject(bundledServer),
  }),
  networkPolicy: z.strictObject({
    enabled: z.boolean(),
    apiFrom: z.array(anyObject),
    metricsFrom: z.array(anyObject),
    extraEgress: z.array(anyObject),
  }),
  monitoring: z.strictObject({ serviceMonitor: z.boolean(), alerts: z.boolean(), labels: texts }),
});

/** Fumehood itself checks the settings' values, in templates/check-config.yaml. */
export function valuesJsonSchema(): string {
  const schema = z.toJSONSchema(valuesSchema, { target: 'draft-7' });
  Object.assign(schema.properties?.settings ?? {}, { patternProperties: { '^OTEL_[A-Z_]+$': {} } });
  return `${JSON.stringify({ $comment: 'Generated by: npm run deploy-files', ...schema }, null, 2)}\n`;
}
