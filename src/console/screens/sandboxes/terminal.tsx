// A shell in a sandbox, drawn by xterm.js. What it prints can't open a link, set the page's title or use the clipboard.
import { FitAddon } from '@xterm/addon-fit';
import { Terminal as Xterm } from '@xterm/xterm';
import { RotateCw } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { SandboxAccess } from '../../calls/sandbox-access.js';
import { Button } from '../../parts/button.js';
import { messageOf } from '../../parts/states.js';
import { styleNonce } from '../../parts/style-nonce.js';
import { Text } from '../../parts/text.js';
import { toastFailure } from '../../shell/toasts.js';
import { runShell } from './shell.js';

const FONT_SIZE = 13;
const FONT_FAMILY = '"JetBrains Mono", ui-monospace, monospace';
const SCROLLBACK_LINES = 5000;
const STARTING = 'Starting a shell. If an ask rule matches, it waits under Approvals.';
const RUNNING = 'Shift+Tab leaves the terminal. The shell ends when you leave this screen.';

/** xterm.js has no option for a nonce, so each style element that it makes as it opens is given one. */
function openWithNonce(terminal: Xterm, holder: HTMLElement): void {
  const create = document.createElement.bind(document);
  const createElement = (name: string): HTMLElement =>
    Object.assign(create(name), name === 'style' && { nonce: styleNonce() });
  Object.assign(document, { createElement });
  try {
    terminal.open(holder);
  } finally {
    Reflect.deleteProperty(document, 'createElement');
  }
}

function openTerminal(holder: HTMLElement, signal: AbortSignal): Xterm {
  const terminal = new Xterm({
    fontFamily: FONT_FAMILY,
    fontSize: FONT_SIZE,
    lineHeight: 1.2,
    scrollback: SCROLLBACK_LINES,
    theme: { background: '#0c0c0e', foreground: '#e4e4e7', cursor: '#2dd4bf', blue: '#60a5fa', brightBlue: '#93c5fd' },
    linkHandler: { activate: () => {} },
  });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.attachCustomKeyEventHandler(({ key, shiftKey }) => !(key === 'Tab' && shiftKey));
  openWithNonce(terminal, holder);
  fit.fit();
  const observer = new ResizeObserver(() => holder.clientWidth > 0 && fit.fit());
  observer.observe(holder);
  signal.addEventListener('abort', () => {
    observer.disconnect();
    terminal.dispose();
  });
  return terminal;
}

export function Terminal({ access }: { access: SandboxAccess }): VNode {
  const holder = useRef<HTMLDivElement>(null);
  const [status, setStatus] = useState(STARTING);
  const [restarts, setRestarts] = useState(0);

  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    const run = async (): Promise<string> => {
      setStatus(STARTING);
      // The terminal measures its cells once, so the font must be there first.
      await document.fonts.load(`${FONT_SIZE}px ${FONT_FAMILY}`).catch(() => {});
      signal.throwIfAborted();
      if (!holder.current) return '';
      const terminal = openTerminal(holder.current, signal);
      const onStart = (): void => {
        setStatus(RUNNING);
        terminal.focus();
      };
      const onInputLost = (error: unknown): unknown => signal.aborted || toastFailure(error);
      return `The shell has ended: ${await runShell(terminal, access, { onStart, onInputLost }, signal)}.`;
    };
    void run()
      .catch(messageOf)
      .then((ending) => signal.aborted || setStatus(ending));
    return () => controller.abort();
  }, [access, restarts]);

  return (
    <section class="card" aria-label="Terminal">
      <header>
        <span class="muted grow" role="status">
          <Text value={status} />
        </span>
        <Button icon={RotateCw} onClick={() => setRestarts(restarts + 1)}>
          New shell
        </Button>
      </header>
      <div class="terminal-frame">
        <div ref={holder} />
      </div>
    </section>
  );
}
