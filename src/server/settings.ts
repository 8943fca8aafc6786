// Every environment variable that Fumehood reads, apart from the OTEL_* ones in tracing/settings.ts.

import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { z } from 'zod';
import { MB } from '../core/contract/disk.js';
import { registrySchema } from '../core/contract/image-reference.js';
import { defaultIssueMessages } from '../core/contract/validation.js';
import { OperatorError } from '../core/system/errors.js';

const MAX_LISTED_HOSTS = 64;

function wholeNumber(min: number, max: number): z.ZodType<number, string> {
  return z.string().regex(/^\d+$/, 'must be a whole number.').transform(Number).pipe(z.number().min(min).max(max));
}

const commaList = z.string().transform((text) => text.split(/[\s,]+/).filter(Boolean));

function isHostWithAnyPort(text: string): boolean {
  return /^[\w.:[\]-]+$/.test(text) && URL.canParse(`tcp://${text}`);
}

const absolutePath = z.string().transform((path) => resolve(path));

/** A storage URL takes no login, query or port, because those come from the AWS_* variables. */
const storageUrl = z
  .string()
  .regex(
    /^(file:\/\/\/[^?#]+|s3:\/\/[a-z0-9][\w.-]{1,254}(\/[\w!.*'()/-]*)?)$/i,
    'must look like file:///srv/fumehood or s3://bucket/prefix. Another S3 server goes in AWS_ENDPOINT_URL.',
  )
  .refine((url) => !/%(?![0-9a-f]{2})|%2f/i.test(url), 'has a stray "%". Write it as %25.');

export const variablesSchema = z.object({
  FUMEHOOD_HOST: z.string().default('127.0.0.1'),
  FUMEHOOD_PORT: wholeNumber(0, 65_535).default(8080),
  FUMEHOOD_METRICS_HOST: z.string().default('127.0.0.1'),
  FUMEHOOD_METRICS_PORT: wholeNumber(0, 65_535).default(9464),
  FUMEHOOD_API_KEY: z
    .string()
    .regex(/^[!-~]{1,512}$/, 'must be printable ASCII with no spaces, to fit in a header.')
    .optional(),
  FUMEHOOD_URL: z
    .url({ protocol: /^https?$/, error: 'must look like http://127.0.0.1:8080.' })
    .default('http://127.0.0.1:8080'),
  FUMEHOOD_DATA_DIR: absolutePath.optional(),
  FUMEHOOD_STORAGE_URL: storageUrl.optional(),
  FUMEHOOD_ENCRYPTION_KEY: commaList
    .refine(
      (keys) => keys.length > 0 && keys.every(({ length }) => length >= 32),
      'must be 32 characters or more, or several such keys with commas between them. Make one with: openssl rand -hex 32',
    )
    .optional(),
  FUMEHOOD_CONFIG: absolutePath.optional(),
  FUMEHOOD_MAX_BODY_BYTES: wholeNumber(1024, 256 * MB).default(32 * MB),
  FUMEHOOD_MAX_CONNECTIONS: wholeNumber(1, 1_000_000).default(16_384),
  FUMEHOOD_STALL_TIMEOUT_MS: wholeNumber(1000, 3_600_000).default(60_000),
  FUMEHOOD_LOG_LEVEL: z.enum(['debug', 'info', 'warn', 'error', 'silent']).default('info'),
  FUMEHOOD_SHUTDOWN_GRACE_MS: wholeNumber(0, 3_600_000).default(30_000),
  FUMEHOOD_WORKER_CPUS: wholeNumber(1, 4096).optional(),
  FUMEHOOD_WORKER_MEMORY_MB: wholeNumber(256, 2 ** 30).optional(),
  FUMEHOOD_WORKER_SANDBOXES: wholeNumber(0, 10_000).default(128),
  FUMEHOOD_WORKER_HOST: z.string().default('127.0.0.1'),
  FUMEHOOD_WORKER_PORT: wholeNumber(0, 65_535).default(0),
  FUMEHOOD_WORKER_URL: z
    .string()
    .regex(/^http:\/\/[^/]+:\d+\/?$/, 'must look like http://10.0.0.5:9465.')
    .refine((url) => URL.canParse(url), 'is no URL.')
    .optional(),
  FUMEHOOD_PREVIEW_DOMAIN: z
    .string()
    .toLowerCase()
    .regex(/^[a-z0-9-]+(\.[a-z0-9-]+)*(:\d+)?$/, 'must be a domain, such as sandbox.example.com or localhost:8081.')
    .optional(),
  FUMEHOOD_PREVIEW_PORT: wholeNumber(0, 65_535).default(8081),
  FUMEHOOD_ENGINE: z.enum(['docker', 'bubblewrap', 'microvm']).default('docker'),
  FUMEHOOD_MICROVM_ACCEL: z.enum(['kvm', 'tcg']).default('kvm'),
  FUMEHOOD_ROOTFS_DIR: absolutePath.optional(),
  FUMEHOOD_RUNTIME: z.string().optional(),
  FUMEHOOD_PROOF_INTERVAL_MS: wholeNumber(1000, 86_400_000).default(300_000),
  FUMEHOOD_INSTALL_IMAGES: z.stringbool({ error: 'must be true or false.' }).default(true),
  FUMEHOOD_SHARE_IMAGES: z.stringbool({ error: 'must be true or false.' }).default(true),
  FUMEHOOD_PREBUILD_TEMPLATES: z
    .string()
    .toLowerCase()
    .regex(/^[\w-]+([\s,]+[\w-]+){0,63},?$/, 'must be names of templates with commas between them, or none.')
    .default('base,code-interpreter-v1')
    .pipe(commaList),
  FUMEHOOD_IMAGE_CACHE_MB: wholeNumber(1, 2 ** 30).default(20_480),
  FUMEHOOD_BUNDLE_DIR: absolutePath.optional(),
  FUMEHOOD_PRIVATE_REGISTRIES: commaList.pipe(z.array(registrySchema).min(1).max(MAX_LISTED_HOSTS)).optional(),
  FUMEHOOD_DEBIAN_IMAGE: z.string().default('debian:13-slim'),
  FUMEHOOD_NODE_IMAGE: z.string().default('node:24-trixie-slim'),
  FUMEHOOD_REDIS_IMAGE: z.string().default('redis:7.4-alpine'),
  FUMEHOOD_REDIS_PASSWORD_FILE: absolutePath.optional(),
  FUMEHOOD_REDIS_REWRITE_INTERVAL_MS: wholeNumber(1000, 86_400_000).optional(),
  FUMEHOOD_REDIS_SENTINELS: commaList
    .refine(
      (hosts) => hosts.length > 0 && hosts.length <= MAX_LISTED_HOSTS && hosts.every(isHostWithAnyPort),
      'must be hosts with commas between them, such as a.internal:26379,b.internal:26379.',
    )
    .optional(),
  FUMEHOOD_REDIS_SENTINEL_PASSWORD: z.string().optional(),
  REDIS_URL: z
    .url({ protocol: /^rediss?$/, error: 'must look like redis://:password@host:6379, or rediss:// for TLS.' })
    .optional(),
  DOCKER_HOST: z.string().optional(),
  DOCKER_CONTEXT: z.string().optional(),
  DOCKER_CONFIG: absolutePath.optional(),
  DOCKER_CERT_PATH: absolutePath.optional(),
  DOCKER_TLS_VERIFY: z.string().optional(),
});

export type Settings = z.infer<typeof variablesSchema> & {
  FUMEHOOD_DATA_DIR: string;
  FUMEHOOD_STORAGE_URL: string;
  /**
   * The HTTP_PROXY, HTTPS_PROXY and NO_PROXY variables. Image builds get them, and Docker keeps them out of the
   * image.
   */
  proxyVariables: Record<string, string>;
  /** Reads a variable that the schema does not list, such as one that the config file names as a secret's source. */
  readVariable(name: string): string | undefined;
};

function userDataDir(env: NodeJS.ProcessEnv): string {
  if (env.XDG_DATA_HOME) return env.XDG_DATA_HOME;
  return join(homedir(), process.platform === 'darwin' ? 'Library/Application Support' : '.local/share');
}

/** An empty variable counts as unset, because that is how Docker Compose passes on one that is missing. */
function nonEmptyVariables(env: NodeJS.ProcessEnv): Map<string, string> {
  const variables = new Map<string, string>();
  for (const [name, value] of Object.entries(env)) {
    const trimmed = value?.trim();
    if (trimmed) variables.set(name, trimmed);
  }
  return variables;
}

export function readSettings(env: NodeJS.ProcessEnv): Settings {
  const variables = nonEmptyVariables(env);
  const parsed = variablesSchema.safeParse(Object.fromEntries(variables), { error: defaultIssueMessages });
  if (!parsed.success) {
    throw new OperatorError(parsed.error.issues.map((issue) => `${String(issue.path[0])} ${issue.message}`).join('\n'));
  }
  if (parsed.data.FUMEHOOD_REDIS_SENTINELS && !parsed.data.REDIS_URL) {
    throw new OperatorError("FUMEHOOD_REDIS_SENTINELS needs REDIS_URL, with the primary's name as its host.");
  }
  const dataDir = parsed.data.FUMEHOOD_DATA_DIR ?? join(userDataDir(env), 'fumehood');
  return {
    ...parsed.data,
    FUMEHOOD_DATA_DIR: dataDir,
    FUMEHOOD_STORAGE_URL: parsed.data.FUMEHOOD_STORAGE_URL ?? pathToFileURL(join(dataDir, 'storage')).href,
    proxyVariables: Object.fromEntries([...variables].filter(([name]) => /^(https?|no)_proxy$/i.test(name))),
    readVariable: (name) => variables.get(name),
  };
}
