// Reads an image from a registry, by the OCI distribution API. A worker may have no Docker, and for a caller's build, the
// daemon would fill its disk with whatever was named, and would show one key the layers that another had pulled.
import { createHash } from 'node:crypto';
import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { z } from 'zod';
import { digestOf } from '../../core/archives/tar-scanner.js';
import type { Policy } from '../../core/config/policy.js';
import type { RegistryLogin } from '../../core/contract/builds.js';
import { findMatchingRule } from '../../core/contract/host-rules.js';
import { parseDestination } from '../../core/contract/hosts.js';
import type { ImageReference, Registry } from '../../core/contract/image-reference.js';
import { SandboxError } from '../../core/contract/sandbox.js';
import { findAskRuleFor } from '../../core/policy/ask.js';
import { codeOf } from '../../core/system/errors.js';
import type { Dialler } from '../egress/dialler.js';
import { sendOwnRequest } from '../egress/own-request.js';
import { EgressRefusal } from '../egress/refusal.js';
import { encodeBasicCredentials } from '../egress/secret-reader.js';
import { configSchema, HOST_PLATFORM, MAX_JSON_BYTES, parseVariables } from '../engines/layers/archive.js';

const MAX_REDIRECTS = 5;
const MAX_LAYERS = 256;
const MANIFEST_TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');

const descriptorSchema = z.object({ digest: z.string().regex(/^sha256:[0-9a-f]{64}$/), size: z.int().min(0) });
type Descriptor = z.infer<typeof descriptorSchema>;
const platformSchema = z.object({ os: z.string(), architecture: z.string() });
const indexSchema = z.object({ manifests: z.array(descriptorSchema.extend({ platform: platformSchema.optional() })) });
const manifestSchema = z.object({ config: descriptorSchema, layers: z.array(descriptorSchema).max(MAX_LAYERS) });
export type Manifest = z.infer<typeof manifestSchema>;
const tokenTextSchema = z.string().regex(/^[!-~]+$/);
const tokenSchema = z.object({ token: tokenTextSchema.optional(), access_token: tokenTextSchema.optional() });

export interface RegistryAccess {
  image: ImageReference;
  registry: Registry;
  login: RegistryLogin | undefined;
  policy: Policy;
  /** The operator has named these registries, so they are granted, whatever addresses they have. */
  trusted?: readonly Registry[];
  dialler: Pick<Dialler, 'dial' | 'startTls'>;
  signal: AbortSignal;
}

function originOf({ isSecure, destination }: Registry): string {
  return new URL(`${isSecure ? 'https' : 'http'}://${destination.host.text}:${destination.port}`).origin;
}

/** No message repeats what a registry sent, because that could be the login. */
export class RegistryClient {
  private readonly origin: string;
  private authorization: string | undefined;

  constructor(private readonly access: RegistryAccess) {
    this.origin = originOf(access.registry);
  }

  /** Returns the manifest for this host's platform. */
  async manifest(): Promise<Manifest> {
    const { version } = this.access.image;
    const first = await this.readManifest(version, z.union([indexSchema, manifestSchema]));
    if ('layers' in first) return first;
    const found = first.manifests.find(({ platform }) => `${platform?.os}/${platform?.architecture}` === HOST_PLATFORM);
    if (!found) throw this.failure(`has no such image for ${HOST_PLATFORM}.`);
    return this.readManifest(found.digest, manifestSchema);
  }

  async config(manifest: Manifest): Promise<z.infer<typeof configSchema>> {
    const config = await this.parseJson(this.blob(manifest.config), configSchema);
    if (`${config.os}/${config.architecture}` === HOST_PLATFORM) return config;
    throw this.failure(`has no such image for ${HOST_PLATFORM}.`);
  }

  async variables(manifest: Manifest): Promise<Record<string, string>> {
    return parseVariables((await this.config(manifest)).config?.Env ?? []);
  }

  /** The stream fails at its end if the bytes do not match the digest. */
  async *blob({ digest, size }: Descriptor): AsyncGenerator<Buffer> {
    yield* this.checked(await this.get(`blobs/${digest}`), digest, size);
  }

  private async readManifest<T>(version: string, schema: z.ZodType<T>): Promise<T> {
    const response = await this.get(`manifests/${version}`, { accept: MANIFEST_TYPES });
    const isDigest = version.startsWith('sha256:');
    return this.parseJson(isDigest ? this.checked(response, version, MAX_JSON_BYTES) : response, schema);
  }

  private async *checked(chunks: AsyncIterable<Buffer>, digest: string, maxBytes: number): AsyncGenerator<Buffer> {
    const hash = createHash('sha256');
    let bytes = 0;
    for await (const chunk of chunks) {
      bytes += chunk.length;
      if (bytes > maxBytes) break;
      hash.update(chunk);
      yield chunk;
    }
    if (bytes > maxBytes || digestOf(hash) !== digest) throw this.failure('sent bytes that do not match their digest.');
  }

  private async parseJson<T>(source: AsyncIterable<Buffer>, schema: z.ZodType<T>): Promise<T> {
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of source) {
      bytes += chunk.length;
      if (bytes > MAX_JSON_BYTES) throw this.failure(`sent a document of over ${MAX_JSON_BYTES} bytes.`);
      chunks.push(chunk);
    }
    try {
      return schema.parse(JSON.parse(Buffer.concat(chunks).toString()));
    } catch {
      throw this.failure("sent a document that is not an image's, or is of a format that is not supported.");
    }
  }

  /** A token can expire in the middle of a pull, so any request may have to log in once more. */
  private async get(path: string, headers: OutgoingHttpHeaders = {}): Promise<IncomingMessage> {
    const url = new URL(`${this.origin}/v2/${this.access.image.repository}/${path}`);
    let response = await this.follow(url, headers, this.authorization);
    if (response.statusCode === 401) {
      response.destroy();
      this.authorization = await this.logIn(response.headers['www-authenticate'] ?? '');
      response = await this.follow(url, headers, this.authorization);
    }
    return this.requireSuccess(response);
  }

  private async logIn(challenge: string): Promise<string | undefined> {
    const { login, image } = this.access;
    const basic = login && `Basic ${encodeBasicCredentials(login.username, login.password)}`;
    const parameter = (name: string): string | undefined =>
      new RegExp(`\\b${name}="([^"]*)"`, 'i').exec(challenge)?.[1];
    const realm = parameter('realm');
    if (!/^bearer /i.test(challenge) || !realm || !URL.canParse(realm)) return basic;
    const url = new URL(realm);
    if (this.access.registry.isSecure && url.protocol !== 'https:') throw this.failure('asks for a login with no TLS.');
    const service = parameter('service');
    if (service) url.searchParams.set('service', service);
    url.searchParams.set('scope', `repository:${image.repository}:pull`);
    const reply = await this.parseJson(this.requireSuccess(await this.follow(url, {}, basic)), tokenSchema);
    return `Bearer ${reply.token ?? reply.access_token}`;
  }

  private requireSuccess(response: IncomingMessage): IncomingMessage {
    const { statusCode } = response;
    if (statusCode === 200) return response;
    response.destroy();
    if (statusCode === 404) throw this.failure('has no such image.');
    if (statusCode !== 401 && statusCode !== 403) throw this.failure(`answered ${statusCode}.`);
    throw this.failure(
      this.access.login ? 'refused the login, or has no such image.' : 'has no such image, or needs a login.',
    );
  }

  /** `authorization` goes only to the first address's origin. */
  private async follow(first: URL, headers: OutgoingHttpHeaders, authorization?: string): Promise<IncomingMessage> {
    let url = first;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const isAuthorized = authorization !== undefined && url.origin === first.origin;
      const response = await this.send(url, isAuthorized ? { ...headers, authorization } : headers);
      const { location } = response.headers;
      if (!location || ![301, 302, 303, 307, 308].includes(response.statusCode ?? 0)) return response;
      response.destroy();
      if (!URL.canParse(location, url.href)) break;
      url = new URL(location, url);
    }
    throw this.failure('redirects to nowhere, or without end.');
  }

  /**
   * Registries keep their tokens and their layers on other hosts. Unless the key is granted such a host, it must have a
   * public address and speak TLS.
   */
  private async send(url: URL, headers: OutgoingHttpHeaders): Promise<IncomingMessage> {
    const { dialler, policy, trusted, signal } = this.access;
    const isTrusted = trusted?.some((registry) => originOf(registry) === url.origin);
    const isSecure = url.protocol === 'https:';
    const destination = parseDestination(url.host, isSecure ? 443 : 80);
    const isGranted =
      destination &&
      (url.origin === this.origin ||
        isTrusted ||
        (findMatchingRule(policy.hosts, destination) && !findAskRuleFor(destination, policy)));
    if (!destination || !(isSecure || (isGranted && url.protocol === 'http:'))) {
      throw this.failure(
        `leads to an address with no TLS, which ${trusted ? 'is not in FUMEHOOD_PRIVATE_REGISTRIES' : 'this key may not reach'}.`,
      );
    }
    const own = { url, destination, headers, signal, isTrusted, alwaysChecksAddress: !isGranted };
    try {
      return await sendOwnRequest(dialler, { ...own, policy: isGranted ? policy : { ...policy, privateRanges: [] } });
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof EgressRefusal)) throw this.failure(`gave no answer (${codeOf(error) ?? 'no cause'}).`);
      const grant = trusted ? 'FUMEHOOD_PRIVATE_REGISTRIES' : "the key's privateRanges and hosts";
      const remedy = error.reason === 'private_address' ? ` The operator can grant it in ${grant}.` : '';
      throw this.failure(`cannot be reached at ${error.destinationLabel}: ${error.message}.${remedy}`);
    }
  }

  private failure(what: string): SandboxError {
    return new SandboxError('invalid', `The registry ${this.access.registry.name} ${what}`);
  }
}
