// Finds the template that a caller names: one that is built in, in the config file, or built through the API. The
// operator's come first, except those of the extra languages. A built one is its key's alone, unless the operator shares it.
import { builtTemplateOf, givesRootToBuilt } from '../../core/config/built-template.js';
import { isReservedName, policyOf } from '../../core/config/config.js';
import type { CurrentConfig } from '../../core/config/live-config.js';
import type { BuiltTemplate, Template } from '../../core/config/template.js';
import { DEFAULT_TAG, parseName } from '../../core/contract/names.js';
import { quoteForMessage } from '../../core/contract/problems.js';
import { SandboxError, type SandboxSpec } from '../../core/contract/sandbox.js';
import type { ApiKeyStore, Caller } from '../../core/store/api-keys.js';
import type { BuildRecord, TemplateRecord, TemplateRecords } from '../../core/store/template-records.js';
import { asImageTree } from '../../core/trees/image.js';
import type { TreeStore } from '../../core/trees/tree-store.js';

export const TEMPLATE_ID_PATTERN = /^tpl_[0-9a-f]{24}$/;

export interface CatalogueEntry {
  record: TemplateRecord;
  /** The caller knows the template by this name, which begins with its key's if that is another. */
  name: string;
  isShared: boolean;
}

export interface FoundEntry extends CatalogueEntry {
  /** This is the tag, or the id of a build, that followed the name. */
  tag: string | undefined;
}

export type ReadyBuild = BuildRecord & Required<Pick<BuildRecord, 'image'>>;

export function templateNotFound(text: string): SandboxError {
  return new SandboxError('not_found', `The template ${quoteForMessage(text)} does not exist.`);
}

export class Catalogue {
  constructor(
    private readonly records: TemplateRecords,
    private readonly trees: TreeStore,
    private readonly keys: Pick<ApiKeyStore, 'list' | 'nameOf'>,
    private readonly config: CurrentConfig,
  ) {}

  async find(caller: Caller, text: string): Promise<Template | undefined> {
    const config = this.config();
    const built = isReservedName(config, text) ? undefined : await this.findBuilt(caller, text);
    return built ?? config.templates.get(text);
  }

  /** Returns undefined until the tag has a build that is ready. */
  async findBuilt(caller: Caller, text: string): Promise<BuiltTemplate | undefined> {
    const entry = await this.findEntry(caller, text);
    const build = entry && (await this.findReadyBuild(entry.record, entry.tag));
    if (!build) return undefined;
    const { name, tag = DEFAULT_TAG } = entry;
    const tree = asImageTree(await this.trees.records.get(build.image.id));
    const root = givesRootToBuilt(policyOf(this.config(), caller.keyName));
    return builtTemplateOf(tag === DEFAULT_TAG ? name : `${name}:${tag}`, tree, { root, sandbox: build.size });
  }

  /** Returns the template of a sandbox or a snapshot. One that was built has its image still, even if it was deleted. */
  async findPinned({ template, image }: Pick<SandboxSpec, 'template' | 'image'>): Promise<Template | undefined> {
    if (!image) return this.config().templates.get(template);
    return builtTemplateOf(template, asImageTree(await this.trees.records.get(image.id)), { root: image.hasRoot });
  }

  /** The text is a built template's name or id, perhaps with a tag. */
  async findEntry(caller: Caller, text: string): Promise<FoundEntry | undefined> {
    const parsed = parseName(text);
    if (!parsed) return undefined;
    const { namespace, name, tag } = parsed;
    const owners = namespace === undefined ? [caller.owner] : await this.ownersNamed(caller, namespace);
    for (const owner of owners) {
      const record = await (TEMPLATE_ID_PATTERN.test(name)
        ? this.records.find(name)
        : this.records.findByName(owner, name));
      const entry = record && (await this.toEntry(caller, record));
      if (entry) return { ...entry, tag };
    }
    return undefined;
  }

  /** This is as `findEntry`, for a call that only the template's own key may make. */
  async requireOwnEntry(caller: Caller, text: string): Promise<FoundEntry> {
    const entry = await this.findEntry(caller, text);
    if (entry && !entry.isShared) return entry;
    if (entry) throw new SandboxError('denied', `${quoteForMessage(text)} is another key's template.`);
    if (!this.config().templates.has(text)) throw templateNotFound(text);
    throw new SandboxError(
      'denied',
      `${quoteForMessage(text)} is a template that only the operator can change or remove.`,
    );
  }

  async findReadyBuild({ id, tags }: TemplateRecord, tag: string = DEFAULT_TAG): Promise<ReadyBuild | undefined> {
    const build = await this.records.findBuild(id, tags.get(tag) ?? tag);
    return build?.image && { ...build, image: build.image };
  }

  /** Returns the built templates that the caller may use: its own first, by name. */
  async listEntries(caller: Caller): Promise<CatalogueEntry[]> {
    const { sharedTemplates } = policyOf(this.config(), caller.keyName);
    const namespaces = new Set(sharedTemplates.map((pattern) => pattern.split('/')[0]));
    const others =
      namespaces.size > 0 ? (await this.keys.list()).filter(({ name }) => namespaces.has(name.toLowerCase())) : [];
    const owners = new Set([caller.owner, ...others.map(({ id }) => id)]);
    const ids = (await Promise.all([...owners].map((owner) => this.records.idsOf(owner)))).flat();
    const records = await Promise.all(ids.map((id) => this.records.find(id)));
    const entries = await Promise.all(records.map((record) => record && this.toEntry(caller, record)));
    return entries.filter((entry) => entry !== undefined);
  }

  /** Keys' names can differ in letter case alone. The caller's own name stands for its own key. */
  private async ownersNamed({ owner, keyName }: Caller, namespace: string): Promise<string[]> {
    if (namespace === keyName.toLowerCase()) return [owner];
    const { sharedTemplates } = policyOf(this.config(), keyName);
    if (!sharedTemplates.some((pattern) => pattern.startsWith(`${namespace}/`))) return [];
    return (await this.keys.list()).filter(({ name }) => name.toLowerCase() === namespace).map(({ id }) => id);
  }

  private async toEntry({ owner, keyName }: Caller, record: TemplateRecord): Promise<CatalogueEntry | undefined> {
    if (record.owner === owner) return { record, name: record.name, isShared: false };
    const namespace = (await this.keys.nameOf(record.owner))?.toLowerCase();
    const { sharedTemplates } = policyOf(this.config(), keyName);
    const name = `${namespace}/${record.name}`;
    const isShared =
      namespace !== undefined && [name, `${namespace}/*`].some((pattern) => sharedTemplates.includes(pattern));
    return isShared ? { record, name, isShared } : undefined;
  }
}
