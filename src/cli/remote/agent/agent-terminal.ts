// The user's terminal while an agent writes to it. After `take`, the agent also gets every key but the one that detaches.
// Whatever modes it turns on are turned off again, because it may die in the middle of anything, or hide what follows.
import { PassThrough } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentEvent } from '../../../client/agents/types.js';
import { toVisibleText } from '../../../core/system/visible-text.js';
import { writeAndWait } from '../interruption.js';
import { enterRawMode, terminalSize } from '../raw-terminal.js';
import { printNotice } from '../reporting.js';

export const DETACH_KEY_NAME = 'Ctrl-\\';

const ESC = '\x1b';
const CSI = `${ESC}[`;
/** Agents turn on kitty's or xterm's extended keys, under which the key is a sequence. Caps and Num Lock add to the 5. */
const DETACH_KEY = new RegExp(`\x1c|${ESC}\\[(92(:\\d*)*;(5|69|133|197)(:1)?u|27;5;92~)`);
const SCREEN_SWITCH = new RegExp(`${ESC}\\[\\?(?:1049|1047|47)([hl])`, 'g');
const MAX_SCREEN_SWITCH_LENGTH = 8;
/** A terminal has answered a program's queries by this time. It answers those in a replay too, which nobody expects. */
const ANSWER_DELAY_MS = 250;
/** A notice waits for a gap in the output, so that it does not land inside an escape sequence. */
const NOTICE_DELAY_MS = { quiet: 50, max: 1000 };
const MAX_COVERED_NOTICES = 20;
/** A long paste fits in this. Beyond it keys are dropped, because the terminal must still be read for the detach key. */
const MAX_UNSENT_INPUT_BYTES = 16 * 2 ** 20;

const BELL = '\x07';
const END_ANY_SEQUENCE = '\x18';
const LEAVE_EXTENDED_KEYS = `${CSI}<99u${CSI}>4;0m`;
const LEAVE_ALTERNATE_SCREEN = `${CSI}?1049l`;
const ERASE_BELOW = `${CSI}J`;
const RESET_MODES = [
  `${CSI}?1;1000;1002;1003;1004;1006;2004;2026;2031l${ESC}>`, // These are modes of the keys, the mouse and the paste.
  `${CSI}?7;25h`, // Lines wrap, and the cursor shows.
  `${ESC}7${CSI}r${ESC}8`, // The whole screen scrolls.
  `${ESC}(B\x0f${CSI}0m`, // Text has the usual letters and colours, and is not hidden.
].join('');

export class AgentTerminal {
  readonly input = new PassThrough({ highWaterMark: MAX_UNSENT_INPUT_BYTES });
  private isRaw = false;
  private isOnAlternateScreen = false;
  private outputEnd = '\n';
  private silentUntil = 0;
  private readonly notices: string[] = [];
  /** These were shown on the alternate screen, where the program may have drawn over them at once. */
  private coveredNotices: string[] = [];
  private noticeTimer: NodeJS.Timeout | undefined;
  private noticeDeadline = 0;

  constructor(private readonly onDetach: () => void) {}

  take(): void {
    if (this.isRaw) return;
    this.isRaw = true;
    enterRawMode();
    // After a hang-up the terminal fails, and SIGHUP has the user detached.
    process.stdin.on('error', () => {}).on('data', (bytes: Buffer) => this.readKeys(bytes));
  }

  async write({ type, bytes, isReplay }: Extract<AgentEvent, { bytes: Uint8Array }>): Promise<void> {
    const text = this.outputEnd + Buffer.from(bytes).toString('latin1');
    this.outputEnd = text.slice(-MAX_SCREEN_SWITCH_LENGTH);
    for (const [, mode] of text.matchAll(SCREEN_SWITCH)) this.isOnAlternateScreen = mode === 'h';
    if (performance.now() < this.noticeDeadline) this.noticeTimer?.refresh();
    if (isReplay) this.silentUntil = Infinity;
    await writeAndWait(type, Buffer.from(bytes));
    if (isReplay) this.silentUntil = performance.now() + ANSWER_DELAY_MS;
  }

  notify(text: string): void {
    if (!this.isRaw) {
      printNotice(text);
      return;
    }
    this.notices.push(`fumehood: ${toVisibleText(text)}`);
    if (this.noticeTimer) return;
    this.noticeDeadline = performance.now() + NOTICE_DELAY_MS.max;
    this.noticeTimer = setTimeout(() => this.showNotices(), NOTICE_DELAY_MS.quiet);
  }

  async release(): Promise<void> {
    // Output that went into a pipe can have reached the terminal too, as through tee.
    if (this.isRaw || process.stderr.isTTY) this.reset(this.isRaw ? process.stdout : process.stderr);
    if (!this.isRaw) return;
    this.isRaw = false;
    this.input.end();
    this.notices.unshift(...this.coveredNotices);
    this.showNotices();
    // The terminal's answers to the agent's last queries are read and dropped, or the user's shell would get them.
    await sleep(ANSWER_DELAY_MS);
    if (!process.stdin.destroyed) process.stdin.setRawMode(false);
    process.stdin.destroy();
  }

  private reset(stream: NodeJS.WriteStream): void {
    const leaveScreen = this.isOnAlternateScreen ? LEAVE_ALTERNATE_SCREEN + LEAVE_EXTENDED_KEYS : '';
    const endLine = this.isOnAlternateScreen || this.outputEnd.endsWith('\n') ? '' : '\r\n';
    stream.write(END_ANY_SEQUENCE + LEAVE_EXTENDED_KEYS + leaveScreen + RESET_MODES + endLine + ERASE_BELOW);
    this.isOnAlternateScreen = false;
    this.outputEnd = '\n';
  }

  private readKeys(bytes: Buffer): void {
    if (!this.isRaw) return;
    if (DETACH_KEY.test(bytes.toString('latin1'))) this.onDetach();
    else if (performance.now() >= this.silentUntil && !this.input.writableNeedDrain) this.input.write(bytes);
  }

  /** A full-screen program has no room for a new line, so there the notices cover the top rows until it draws them. */
  private showNotices(): void {
    clearTimeout(this.noticeTimer);
    this.noticeTimer = undefined;
    const notices = this.notices.splice(0);
    if (notices.length === 0) return;
    if (this.isOnAlternateScreen) {
      const shown = notices.slice(-Math.ceil(terminalSize().rows / 4)).join(`${CSI}K\r\n`);
      process.stdout.write(`${ESC}7${CSI}H${CSI}0;7m${shown}${CSI}K${ESC}8${BELL}`);
      this.coveredNotices = [...this.coveredNotices, ...notices].slice(-MAX_COVERED_NOTICES);
    } else {
      process.stdout.write(`${this.outputEnd.endsWith('\n') ? '' : '\r\n'}${notices.join('\r\n')}\r\n`);
    }
  }
}
