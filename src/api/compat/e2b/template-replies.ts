// Converts the records of a built template into the replies that E2B's SDKs expect.
import { MB } from '../../../core/contract/disk.js';
import type { BuildInfo, TemplateInfo } from '../../../core/contract/e2b/templates.js';
import { DEFAULT_TAG } from '../../../core/contract/names.js';
import type { BuildRecord, TemplateRecord, TemplateRecords } from '../../../core/store/template-records.js';
import type { CatalogueEntry } from '../../templates/catalogue.js';
import { ENVD_VERSION } from './replies.js';

export function toBuildInfo(build: BuildRecord, template: TemplateRecord): BuildInfo {
  const { id, status, size, image, createdAt, finishedAt } = build;
  return {
    buildID: id,
    status,
    createdAt: new Date(createdAt).toISOString(),
    updatedAt: new Date(finishedAt ?? createdAt).toISOString(),
    finishedAt: finishedAt === undefined ? undefined : new Date(finishedAt).toISOString(),
    cpuCount: Math.ceil(size.cpus),
    memoryMB: size.memoryMb,
    diskSizeMB: Math.ceil((image?.bytes ?? 0) / MB),
    envdVersion: ENVD_VERSION,
    tags: [...template.tags].flatMap(([tag, tagged]) => (tagged === id ? tag : [])).sort(),
  };
}

/** Returns undefined if the template has been deleted meanwhile. */
export async function describeTemplate(
  { record, name, isShared }: CatalogueEntry,
  keyName: string,
  records: TemplateRecords,
): Promise<TemplateInfo | undefined> {
  const findBuild = async (id: string | undefined): Promise<BuildInfo | undefined> => {
    const build = id === undefined ? undefined : await records.findBuild(record.id, id);
    return build && toBuildInfo(build, record);
  };
  const [latest, defaultBuild] = await Promise.all([findBuild(record.latest), findBuild(record.tags.get(DEFAULT_TAG))]);
  if (!latest) return undefined;
  const { cpuCount, memoryMB, diskSizeMB, envdVersion } = defaultBuild ?? latest;
  return {
    templateID: record.id,
    buildID: latest.buildID,
    buildStatus: latest.status,
    buildCount: record.buildCount,
    names: [isShared ? name : `${keyName.toLowerCase()}/${name}`],
    aliases: [name],
    tags: [...record.tags.keys()].sort(),
    public: isShared,
    createdAt: new Date(record.createdAt).toISOString(),
    updatedAt: latest.updatedAt,
    createdBy: null,
    lastSpawnedAt: null,
    spawnCount: 0,
    isDefault: false,
    cpuCount,
    memoryMB,
    diskSizeMB,
    envdVersion,
    defaultBuild,
  };
}
