// This runs real kernels under the real guest, in one hardened container for each test file.

import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll } from 'vitest';
import { type BootedContainer, bootContainer } from '../../../../src/worker/engines/boot.js';
import { BufferQuota } from '../../../../src/worker/sandboxes/buffer-quota.js';
import { SandboxCommands } from '../../../../src/worker/sandboxes/commands/commands.js';
import type { StartKernel } from '../../../../src/worker/sandboxes/contexts/kernel-process.js';
import { SandboxFiles } from '../../../../src/worker/sandboxes/files/files.js';
import { PathGuard } from '../../../../src/worker/sandboxes/files/path-guard.js';
import { kernelStarter } from '../../../../src/worker/sandboxes/sandbox.js';
import { builtImages } from '../../../support/deployment.js';
import { engine } from '../../../support/engines.js';

export function useKernels(): StartKernel {
  const opened = engine.open(randomBytes(8).toString('hex'));
  let booted: BootedContainer;
  let start: StartKernel;
  beforeAll(async () => {
    const { guest, templates } = builtImages();
    const [launcher] = await opened.prepare(guest.digest);
    const size = { memoryMb: 512, cpus: 1, pids: 256, diskMb: 64, homeMb: 64 };
    booted = await bootContainer(launcher, { image: templates['code-interpreter-v1'].digest, ...size });
    const rules = () => ({ allow: [], deny: [] });
    start = kernelStarter(
      new SandboxCommands(booted.guest, new SandboxFiles(booted.guest, new PathGuard(booted.guest, rules)), {
        env: () => ({ HOME: '/home/user', LANG: 'C.UTF-8' }),
        importRules: () => undefined,
        pids: size.pids,
        bufferQuota: new BufferQuota(Infinity),
      }),
      booted.guest,
    );
  });
  afterAll(async () => {
    await booted?.container.destroy();
    await opened.close();
  });
  return (command) => start(command);
}
