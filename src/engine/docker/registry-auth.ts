// Uses what `docker login` stored, so that private registries work as they do for the docker command.
import { execFile } from 'node:child_process';
import { z } from 'zod';
import type { DockerConfig } from './endpoint.js';

const HUB = 'https://index.docker.io/v1/';

export interface RegistryAuth {
  serveraddress: string;
  username?: string;
  password?: string;
  identitytoken?: string;
}

function registryOf(reference: string): string {
  const host = /^([^/]*[.:][^/]*|localhost)\//.exec(reference)?.[1];
  return !host || host === 'docker.io' ? HUB : host;
}

export async function findRegistryAuth(config: DockerConfig, reference: string): Promise<RegistryAuth | undefined> {
  const serveraddress = registryOf(reference);
  const helper = config.credHelpers?.[serveraddress] ?? config.credsStore;
  if (helper) return askHelper(helper, serveraddress);
  const stored = (config.auths?.[serveraddress] ?? config.auths?.[`https://${serveraddress}`])?.auth;
  const [, username, password] = /^([^:]*):(.*)$/s.exec(Buffer.from(stored ?? '', 'base64').toString()) ?? [];
  return username ? { serveraddress, username, password } : undefined;
}

const helperAnswer = z.object({ Username: z.string(), Secret: z.string() });

/** A helper that is missing or has nothing means an anonymous pull, and the registry says if that won't do. */
function askHelper(helper: string, serveraddress: string): Promise<RegistryAuth | undefined> {
  return new Promise((resolve) => {
    const child = execFile(`docker-credential-${helper}`, ['get'], { timeout: 30_000 }, (_error, stdout) => {
      try {
        const { Username, Secret } = helperAnswer.parse(JSON.parse(stdout));
        resolve({
          serveraddress,
          ...(Username === '<token>' ? { identitytoken: Secret } : { username: Username, password: Secret }),
        });
      } catch {
        resolve(undefined);
      }
    });
    child.stdin?.on('error', () => {}).end(serveraddress);
  });
}
