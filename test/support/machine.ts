// The ways into the emulated machine, which scripts/with-machine.sh boots.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

const COMMAND_DEADLINE_MS = 120_000;

function setting(name: string) {
  const value = process.env[name];
  if (!value) throw new Error('These tests need the emulated machine. Run them with: npm run test:emulated');
  return value;
}

async function output(command: string, args: string[]) {
  const { stdout } = await promisify(execFile)(command, args, { timeout: COMMAND_DEADLINE_MS, maxBuffer: 2 ** 26 });
  return stdout.trim();
}

export const machineDockerHost = () => setting('TEST_MACHINE_DOCKER_HOST');

/** The docker command, aimed at the machine's engine. */
export function machineDocker(...args: string[]) {
  return output('docker', ['--host', machineDockerHost(), ...args]);
}

/** Runs a line of shell in the machine. The user `tester` has no privileges, and no way to Docker. */
export function inMachine(user: 'root' | 'tester', line: string) {
  return output('ssh', ['-F', setting('TEST_MACHINE_SSH'), '-n', `${user}@emulated`, line]);
}
