// Hands the user's terminal to a program in a sandbox, which has a terminal of its own there.
import { spawnSync } from 'node:child_process';
import type { PtySize } from '../../client/sandboxes/sandbox-connection.js';

export function terminalSize(): PtySize {
  return { cols: process.stdout.columns || 80, rows: process.stdout.rows || 24 };
}

/** `process.stdin.setRawMode(false)` undoes all of this. */
export function enterRawMode(): void {
  process.stdin.setRawMode(true);
  // Node's raw mode still adds a carriage return to each line feed, which moves a full-screen program's cursor.
  spawnSync('stty', ['-opost'], { stdio: ['inherit', 'ignore', 'ignore'] });
}
