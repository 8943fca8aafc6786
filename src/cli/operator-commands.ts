// The commands for whoever runs the service.
import { Command } from 'commander';
import { Problem } from '../core/contract/problems.js';
import { isOutage } from '../core/store/errors.js';
import { codeOf, OperatorError } from '../core/system/errors.js';
import type { Roles } from '../server/parts.js';
import type { Settings } from '../server/settings.js';
import { EngineError } from '../worker/engines/engine.js';
import { approvalsCommand } from './approvals-command.js';
import { backupCommand, restoreCommand } from './backup/commands.js';
import { configCommand } from './config-command.js';
import { drainCommand } from './drain-command.js';
import { egressCommand } from './egress-command.js';
import { imagesCommand } from './images-command.js';
import { keysCommand } from './keys-command.js';
import { storageCommand } from './storage-command.js';

/** A stopped service exits after this long, even if a library has left a handle open. */
const FORCED_EXIT_DELAY_MS = 1000;
const DATA_DIR_ERROR_CODES = ['EACCES', 'EROFS', 'ENOTDIR', 'ENOSPC'];

export function operatorCommands(settings: () => Settings): Command[] {
  const serviceCommand = (name: string, description: string, roles: Roles): Command =>
    new Command(name).description(description).action(async () => {
      // The import is dynamic so that the other commands don't wait for the whole server to load.
      const { runService } = await import('../server/service.js');
      await runService(roles, settings());
      setTimeout(() => process.exit(), FORCED_EXIT_DELAY_MS).unref();
    });

  return [
    serviceCommand('serve', 'run an api and a worker in one process', { api: true, worker: true }),
    serviceCommand('api', 'run the HTTP api, which queues executions', { api: true, worker: false }),
    serviceCommand('worker', 'run a worker, which takes executions from the queue', { api: false, worker: true }),
    imagesCommand(settings),
    keysCommand(settings),
    approvalsCommand(settings),
    drainCommand(settings),
    backupCommand(settings),
    restoreCommand(settings),
    storageCommand(settings),
    configCommand(settings),
    egressCommand(settings),
    doctorCommand(settings),
  ];
}

function doctorCommand(settings: () => Settings): Command {
  return new Command('doctor')
    .description('check Redis, storage, the config file, the engine, the images and each protection; changes nothing')
    .action(async () => {
      const { runDoctor } = await import('./doctor/doctor.js');
      const hasPassed = await runDoctor(settings());
      if (!hasPassed) process.exitCode = 1;
    });
}

/** Returns the message for an error that the operator can act on, or undefined for a bug, which needs its stack. */
export function operatorMessageFor(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  if (DATA_DIR_ERROR_CODES.includes(codeOf(error) ?? '')) return `${error.message}. Check FUMEHOOD_DATA_DIR.`;
  const isExpected =
    error instanceof OperatorError || error instanceof Problem || error instanceof EngineError || isOutage(error);
  return isExpected ? error.message : undefined;
}
