import { GUEST_DIR } from '../contract/guest-dir.js';
import type { Language } from './language.js';
import { pythonWaiting } from './python-waiting.js';

/** A program that is killed at its time limit never flushes its buffer, so buffered output would be lost. */
const UNBUFFERED_OUTPUT = { PYTHONUNBUFFERED: '1' };
/** The hash seed decides which names collide, and an unlucky one can make the same loop take half as long again. */
const STEADY_CPU_TIME = { PYTHONHASHSEED: '0' };

export const python: Language = {
  name: 'python',
  aliases: ['py', 'python3', 'py3'],
  template: 'python',
  version: ['python3', '--version'],
  filename: () => 'main.py',
  env: ({ isJudgedByCpu }) => ({
    ...(isJudgedByCpu ? STEADY_CPU_TIME : UNBUFFERED_OUTPUT),
    PYTHONDONTWRITEBYTECODE: '1',
    PYTHONPATH: `${GUEST_DIR}/drivers/python`,
    MPLBACKEND: 'module://fumehood_plots',
  }),
  run: ({ main }) => ['python3', main],
  boundsRecursion: true,
  waiting: pythonWaiting,
};
