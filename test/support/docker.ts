import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

/** The docker command, so that tests see the engine through other eyes than the product's. */
export async function docker(...args: string[]) {
  const { stdout } = await promisify(execFile)('docker', args, {
    maxBuffer: 2 ** 26,
    env: { ...process.env, DOCKER_BUILDKIT: '0' },
  });
  return stdout.trim();
}

export async function containersOf(deployment: string, worker?: string) {
  const ids = await docker(
    'ps',
    '--all',
    '--quiet',
    '--filter',
    `label=fumehood.deployment=${deployment}`,
    '--filter',
    `label=fumehood.worker${worker ? `=${worker}` : ''}`,
  );
  return ids.split('\n').filter(Boolean);
}
