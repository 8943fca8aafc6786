// Begins a caller's builds, and hands each to a worker. The api calls a worker directly, and not through a queue, so that
// a build's variables and its login for a registry are never stored.

import { randomBytes, randomUUID } from 'node:crypto';
import { type Config, isReservedName, policyOf, storedMbOf } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import type { BuildSpec } from '../../core/contract/builds.js';
import { MB } from '../../core/contract/disk.js';
import type { HostSize } from '../../core/contract/limits.js';
import { DEFAULT_TAG, type ParsedName, parseOwnName } from '../../core/contract/names.js';
import { keyRevoked, quoteForMessage } from '../../core/contract/problems.js';
import { storedLimitReached } from '../../core/contract/quotas.js';
import { SandboxError, type SandboxErrorCode } from '../../core/contract/sandbox.js';
import type { BuildCall } from '../../core/contract/worker-calls.js';
import { checkBuildAllowed, checkMayBuild } from '../../core/policy/builds.js';
import type { Caller } from '../../core/store/api-keys.js';
import type { AddBuildOutcome, TemplateRecords } from '../../core/store/template-records.js';
import type { WorkerRegistry } from '../../core/store/worker-registry.js';
import { hasName, type Snapshots } from '../sandboxes/snapshots.js';
import { readySandboxWorkers, type WorkerClient } from '../sandboxes/worker-client.js';
import { type Catalogue, TEMPLATE_ID_PATTERN, templateNotFound } from './catalogue.js';

/** E2B's SDKs send this size unless their user gives another, so it is lowered to fit, and never refused. */
const DEFAULT_SIZE: HostSize = { cpus: 2, memoryMb: 1024 };
/** A worker keeps the spec of every waiting build in memory. */
const MAX_SPEC_BYTES = MB;
/** Every worker would give these same refusals. */
const FINAL_CODES: readonly SandboxErrorCode[] = ['not_found', 'exhausted', 'invalid'];

export interface BuildRequest {
  name: string;
  tags: readonly string[];
  size: Partial<HostSize>;
}

export interface NewBuild {
  templateId: string;
  buildId: string;
  name: string;
  tags: string[];
}

interface BuildServiceParts {
  records: TemplateRecords;
  catalogue: Catalogue;
  snapshots: Pick<Snapshots, 'list'>;
  registry: WorkerRegistry;
  workerClient: WorkerClient;
  config: CurrentConfig;
}

export function tooManyTags(): SandboxError {
  return new SandboxError('invalid', 'tags: a template may have 100 at most. Remove some first.');
}

export class BuildService {
  constructor(private readonly parts: BuildServiceParts) {}

  /** The build then waits for its uploads, and for `start`. */
  async begin(caller: Caller, request: BuildRequest): Promise<NewBuild> {
    const { owner, keyName } = caller;
    const config = this.parts.config();
    checkMayBuild(policyOf(config, keyName));
    const { name, tag } = await this.checkName(caller, request.name);
    const named = [...new Set([...(tag ? [tag] : []), ...request.tags])];
    const tags = named.length > 0 ? named : [DEFAULT_TAG];
    const buildId = randomUUID();
    const [outcome, templateId] = await this.parts.records.addBuild({
      id: buildId,
      owner,
      keyName,
      name,
      tags,
      size: resolveSize(request.size, config, keyName),
      newTemplateId: `tpl_${randomBytes(12).toString('hex')}`,
      uploadToken: randomBytes(32).toString('hex'),
      maxTemplates: config.quotas.eachKey.templates,
      storedQuotaBytes: storedMbOf(config, keyName) * MB,
    });
    if (outcome !== 'created') throw toRefusal(outcome, config, keyName);
    return { templateId, buildId, name, tags };
  }

  /** Returns what a build starts from, if it names a template. */
  async findBase(caller: Caller, text: string): Promise<BuildSpec['base']> {
    const { catalogue, config } = this.parts;
    const name = text.trim().toLowerCase();
    if (isReservedName(config(), name)) return { kind: 'template', name };
    if ((await catalogue.findEntry(caller, text))?.isShared) {
      throw new SandboxError(
        'denied',
        `fromTemplate: ${quoteForMessage(text)} is another key's, so it can't be built on.`,
      );
    }
    const built = await catalogue.findBuilt(caller, text);
    if (!built && config().templates.has(name)) return { kind: 'template', name };
    if (!built) throw new SandboxError('not_found', `fromTemplate: ${templateNotFound(text).message}`);
    return { kind: 'built', name: built.name, tree: built.tree.id };
  }

  /**
   * Resolves when a worker has taken the build. If it is refused, the build ends with that cause, because the SDKs never
   * start one twice. Only a refusal that says to try again leaves it waiting.
   */
  async start(
    templateText: string,
    call: Omit<BuildCall, 'spec' | 'sandboxSize'>,
    findSpec: () => Promise<BuildSpec>,
  ): Promise<void> {
    const { records, catalogue, config } = this.parts;
    const { record } = await catalogue.requireOwnEntry(call.caller, templateText);
    const build = await records.findBuild(record.id, call.buildId);
    if (!build) throw new SandboxError('not_found', 'There is no such build.');
    if (build.status !== 'waiting') throw new SandboxError('invalid', 'The build has been started already.');
    try {
      const spec = await findSpec();
      checkBuildAllowed(spec, config(), policyOf(config(), call.caller.keyName));
      if (Buffer.byteLength(JSON.stringify(spec)) > MAX_SPEC_BYTES) {
        throw new SandboxError('invalid', `steps: they are over ${MAX_SPEC_BYTES} bytes in all. COPY a long script.`);
      }
      await this.place({ ...call, spec, sandboxSize: build.size });
    } catch (error) {
      const isFinal = error instanceof SandboxError && error.code !== 'unavailable' && error.code !== 'exhausted';
      if (isFinal) await records.refuseBuild(build.id, { message: error.message });
      throw error;
    }
  }

  /** The worker with the fewest builds is asked first. */
  private async place(call: BuildCall): Promise<void> {
    const { registry, workerClient } = this.parts;
    const workers = (await registry.list())
      .flatMap((worker) => (worker.builds === undefined ? [] : { worker, rank: worker.builds + Math.random() }))
      .sort((a, b) => a.rank - b.rank)
      .map(({ worker }) => worker);
    let refusal = new SandboxError('unavailable', 'No worker is ready to build. /readyz may say why.');
    for (const target of readySandboxWorkers(workers)) {
      try {
        await workerClient.call(target, call);
        return;
      } catch (error) {
        if (!(error instanceof SandboxError)) continue;
        // A worker that was asked earlier has taken it, and its answer was lost.
        if (error.code === 'exists') return;
        if (FINAL_CODES.includes(error.code)) throw error;
        refusal = error;
      }
    }
    throw refusal;
  }

  private async checkName({ owner, keyName }: Caller, text: string): Promise<ParsedName> {
    const { config, snapshots } = this.parts;
    const parsed = parseOwnName(text, keyName);
    if (!parsed || TEMPLATE_ID_PATTERN.test(parsed.name)) {
      throw new SandboxError(
        'invalid',
        `name: ${quoteForMessage(text)} is no name for a template. Use up to 128 letters, digits, "-" and "_", and after a colon a tag if you want one.`,
      );
    }
    if (isReservedName(config(), parsed.name)) {
      throw new SandboxError(
        'invalid',
        `name: one of the operator's templates is called "${parsed.name}". Choose another name.`,
      );
    }
    if ((await snapshots.list(owner)).some((snapshot) => hasName(snapshot, { ...parsed, tag: undefined }))) {
      throw new SandboxError('invalid', `name: a snapshot is called "${parsed.name}". Choose another name.`);
    }
    return parsed;
  }
}

function resolveSize(requested: BuildRequest['size'], config: Config, keyName: string): HostSize {
  const { limits } = policyOf(config, keyName);
  const resolve = (name: keyof HostSize, field: string): number => {
    const max = Math.min(Math.max(config.limits.max[name], config.sandboxes[name]), limits[name] ?? Infinity);
    const value = requested[name] ?? DEFAULT_SIZE[name];
    if (value <= max || value === DEFAULT_SIZE[name]) return Math.min(value, max);
    throw new SandboxError('invalid', `${field}: this key's sandboxes may have ${max} at most.`);
  };
  return { cpus: resolve('cpus', 'cpuCount'), memoryMb: resolve('memoryMb', 'memoryMB') };
}

function toRefusal(outcome: Exclude<AddBuildOutcome, 'created'>, config: Config, keyName: string): Error {
  switch (outcome) {
    case 'revoked':
      return keyRevoked();
    case 'full':
      return new SandboxError(
        'exhausted',
        `This key may have ${config.quotas.eachKey.templates} templates (quotas.eachKey.templates). Delete one first.`,
      );
    case 'tooManyTags':
      return tooManyTags();
    case 'tooOften':
      return new SandboxError('exhausted', 'The template has been built hundreds of times in the last minute.', 60);
    default:
      return storedLimitReached(outcome, storedMbOf(config, keyName));
  }
}
