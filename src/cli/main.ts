#!/usr/bin/env node
import { Command } from 'commander';
import { readSettings, type Settings } from '../config/settings.js';
import { EngineError } from '../engine/engine.js';
import { StoreFull, StoreUnavailable } from '../store/redis.js';
import { codeOf, OperatorError } from '../system/errors.js';
import { VERSION } from '../system/package-files.js';
// The one place that reads the environment.
import { configCommand } from './config-command.js';
import { egressCommand } from './egress-command.js';
import { imagesCommand } from './images-command.js';
import { keysCommand } from './keys-command.js';
import type { Roles } from './service.js';
import { tell } from './terminal.js';

const settings = (): Settings => readSettings(process.env);

function service(name: string, description: string, roles: Roles): Command {
  return new Command(name).description(description).action(async () => {
    // Loaded here, so that the other commands don't wait for the whole server.
    const { runService } = await import('./service.js');
    await runService(roles, settings());
    // Nothing that a library left open may keep a stopped service alive.
    setTimeout(() => process.exit(), 1000).unref();
  });
}

const doctor = new Command('doctor')
  .description('check Redis, the config file, the engine, the images and each protection; changes nothing')
  .action(async () => {
    const { runDoctor } = await import('./doctor/doctor.js');
    if (!(await runDoctor(settings()))) process.exitCode = 1;
  });

const program = new Command('fumehood')
  .description('Runs code written by AI agents, each run in a single-use hardened container.')
  .version(VERSION)
  .addCommand(service('serve', 'run an api and a worker in one process', { api: true, worker: true }))
  .addCommand(service('api', 'run the HTTP api, which queues executions', { api: true, worker: false }))
  .addCommand(service('worker', 'run a worker, which takes executions from the queue', { api: false, worker: true }))
  .addCommand(imagesCommand(settings))
  .addCommand(keysCommand(settings))
  .addCommand(configCommand(settings))
  .addCommand(egressCommand(settings))
  .addCommand(doctor)
  .addHelpText('after', '\nSettings are environment variables: see docs/configuration.md.');

try {
  await program.parseAsync();
} catch (error) {
  const isExpected = [OperatorError, EngineError, StoreUnavailable, StoreFull].some((kind) => error instanceof kind);
  const isOfFiles = ['EACCES', 'EROFS', 'ENOTDIR', 'ENOSPC'].includes(codeOf(error) ?? '');
  if (!(error instanceof Error) || !(isExpected || isOfFiles)) throw error;
  tell(`error: ${error.message}${isOfFiles ? '. Check FUMEHOOD_DATA_DIR.' : ''}`);
  process.exit(1);
}
