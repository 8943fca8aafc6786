// A fleet whose default key may build templates.
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Template, type TemplateBuilder, type TemplateClass } from 'e2b';
import { test } from 'vitest';
import type { Service } from '../../support/deployment.js';
import { CAN_HAVE_ROOT } from '../../support/engines.js';
import { type FleetOptions, fleetConfig, startFleet } from '../../support/fleet.js';

export const it = test.skipIf(!CAN_HAVE_ROOT);

export const SMALL_BUILDS = { memoryMb: 512, systemMb: 128, diskMb: 64, pids: 128 };

export function buildConfig(config: FleetOptions['config'] = {}) {
  const keys = { ...config.keys, default: { builds: true, ...config.keys?.default } };
  return { ...config, builds: { ...SMALL_BUILDS, ...config.builds }, keys };
}

export async function startBuildFleet({ config, workerCount = 1, ...options }: FleetOptions = {}) {
  const fleet = await startFleet({ ...options, workerCount, config: buildConfig(config) });
  return {
    ...fleet,
    /** Returns the build with its log. If it fails, the error has the log instead. */
    async build(name: string, template: TemplateClass, buildOptions: object = {}) {
      const log: string[] = [];
      const onBuildLogs = ({ message }) => log.push(message);
      const built = await Template.build(template, name, {
        ...fleet.connection,
        memoryMB: 256,
        onBuildLogs,
        ...buildOptions,
      }).catch((error) => Promise.reject(Object.assign(error, { log })));
      return { ...built, log };
    },
    /** Writes files into a new folder, and returns its path. */
    folderWith(files: Record<string, string>) {
      const folder = mkdtempSync(join(fleet.deployment.dir, 'context-'));
      for (const [path, content] of Object.entries(files)) {
        mkdirSync(dirname(join(folder, path)), { recursive: true });
        writeFileSync(join(folder, path), content);
      }
      return folder;
    },
    setConfig: (changed: FleetOptions['config']) =>
      fleet.deployment.write('fumehood.yaml', fleetConfig(buildConfig(changed))),
  };
}

export function fromBash(fileContextPath?: string): TemplateBuilder {
  return Template({ fileContextPath }).fromTemplate('bash');
}

export function logged({ logs }: Service, message: string) {
  return logs.filter(({ msg }) => msg === message);
}
