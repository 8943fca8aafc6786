// Adds an account to a build's system. A container has one user, but commands such as `chown user` look the name up.
import { MB } from '../../core/contract/disk.js';
import { SANDBOX_USER } from '../../core/contract/sandbox.js';
import { homeOf } from '../../core/planning/build-plan.js';
import { UID } from '../engines/hardening.js';
import type { GuestClient } from '../guest-client/guest.js';
import { isSyscallError } from '../sandboxes/errors.js';

const FIRST_ORDINARY_ID = 1000;
const MAX_FILE_BYTES = MB;

/** This changes nothing if the account exists. It edits the files itself, because not every image has `useradd`. */
export async function addAccount(guest: GuestClient, name: string): Promise<void> {
  if (name === 'root' || /^\d+$/.test(name)) return;
  const users = await readLines(guest, '/etc/passwd');
  if (users.some((line) => line.startsWith(`${name}:`))) return;
  const groups = await readLines(guest, '/etc/group');
  const takenIds = new Set([...users, ...groups].map((line) => Number(line.split(':')[2])));
  let id = name === SANDBOX_USER ? UID : FIRST_ORDINARY_ID;
  while (name !== SANDBOX_USER && takenIds.has(id)) id++;
  await addLine(guest, '/etc/passwd', users, `${name}:*:${id}:${id}::${homeOf(name)}:/bin/bash`);
  if (!groups.some((line) => line.startsWith(`${name}:`)))
    await addLine(guest, '/etc/group', groups, `${name}:*:${id}:`);
  await guest.makeFolder(homeOf(name));
}

async function readLines(guest: GuestClient, path: string): Promise<string[]> {
  const content = await guest.readFile(path, MAX_FILE_BYTES).catch((error: unknown) => {
    if (!isSyscallError(error, 'ENOENT')) throw error;
  });
  return content?.toString('latin1').split('\n').filter(Boolean) ?? [];
}

/** The line goes right after root's, so that it is found before that of `nobody`, which may have the same id. */
function addLine(guest: GuestClient, path: string, lines: readonly string[], line: string): Promise<void> {
  return guest.writeFile(path, Buffer.from(`${lines.toSpliced(1, 0, line).join('\n')}\n`, 'latin1'), 0o644);
}
