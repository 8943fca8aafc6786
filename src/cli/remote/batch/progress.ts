// Shows how far a batch has come: as a bar on a terminal, and otherwise as a line now and then.
import { printToStderr, stderrIsTerminal } from '../../../core/system/terminal.js';

const BAR_WIDTH = 24;
const TERMINAL_INTERVAL_MS = 100;
const LOG_INTERVAL_MS = 10_000;
const CLEAR_LINE = '\r\x1b[K';

function formatDuration(seconds: number): string {
  if (seconds < 100) return `${Math.ceil(seconds)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

/** Returns a function that ends the display. */
export function showProgress(total: number, countDone: () => number): () => void {
  const startedAt = performance.now();
  const doneAtStart = countDone();
  const describe = (): string => {
    const done = countDone();
    const perSecond = (done - doneAtStart) / ((performance.now() - startedAt) / 1000);
    const pace =
      perSecond > 0 ? `, ${perSecond.toFixed(1)} a second, ${formatDuration((total - done) / perSecond)} left` : '';
    return `${done} of ${total}${pace}`;
  };
  if (!stderrIsTerminal()) {
    const timer = setInterval(() => printToStderr(`fumehood: ${describe()}`), LOG_INTERVAL_MS);
    return () => clearInterval(timer);
  }

  const draw = (): void => {
    const bar = '#'.repeat(Math.floor((BAR_WIDTH * countDone()) / total)).padEnd(BAR_WIDTH, '-');
    // A line that wrapped could not be cleared.
    process.stderr.write(CLEAR_LINE + `[${bar}] ${describe()}`.slice(0, (process.stderr.columns || Infinity) - 1));
  };
  const timer = setInterval(draw, TERMINAL_INTERVAL_MS);
  draw();
  return () => {
    clearInterval(timer);
    process.stderr.write(CLEAR_LINE);
  };
}
