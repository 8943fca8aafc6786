import { GUEST_DIR } from '../contract/guest-dir.js';
import type { Language } from './language.js';
import { pythonWaiting } from './python-waiting.js';

export const python: Language = {
  name: 'python',
  aliases: ['py', 'python3', 'py3'],
  template: 'python',
  version: ['python3', '--version'],
  filename: () => 'main.py',
  env: ({ cpuMs }) => ({
    // A program that is killed at its time limit never flushes its buffer, so buffered output would be lost.
    // But a write for each line costs CPU time, which must not count against a program that is judged by it.
    ...(cpuMs === undefined && { PYTHONUNBUFFERED: '1' }),
    PYTHONDONTWRITEBYTECODE: '1',
    PYTHONPATH: `${GUEST_DIR}/drivers/python`,
    MPLBACKEND: 'module://fumehood_plots',
  }),
  run: ({ main }) => ['python3', main],
  boundsRecursion: true,
  waiting: pythonWaiting,
};
