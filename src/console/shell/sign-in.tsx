import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { signIn } from '../calls/session.js';
import { messageOf, Notice } from '../parts/states.js';
import { Brand } from './brand.js';

const LOOPBACK_HOST = /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])$/;

export function SignIn({ notice }: { notice: string | undefined }): VNode {
  const input = useRef<HTMLInputElement>(null);
  const [problem, setProblem] = useState<string | undefined>(undefined);
  const [isBusy, setBusy] = useState(false);
  const isInTheClear = location.protocol === 'http:' && !LOOPBACK_HOST.test(location.hostname);

  useEffect(() => {
    document.title = 'Sign in · Fumehood';
    input.current?.focus();
  }, []);

  const submit = (event: Event): void => {
    event.preventDefault();
    if (!input.current || isBusy) return;
    const key = input.current.value.trim();
    // The key leaves the page as it is sent, whatever the answer.
    input.current.value = '';
    setBusy(true);
    signIn(key)
      .catch((error: unknown) => setProblem(messageOf(error)))
      .finally(() => setBusy(false));
  };

  return (
    <main class="sign-in">
      <Brand />
      <form class="card stack" method="post" onSubmit={submit}>
        <div>
          <h1>Sign in</h1>
          <p class="muted">An admin key sees the work of all keys.</p>
        </div>
        {problem ? <Notice tone="red">{problem}</Notice> : notice && <Notice tone="amber">{notice}</Notice>}
        {isInTheClear && (
          <Notice tone="amber">This page is not on HTTPS, so the key crosses the network unencrypted.</Notice>
        )}
        <label class="field">
          API key
          {/* The field has no name, so no form submission could ever carry the key. */}
          <input ref={input} type="password" class="mono" placeholder="e2b_…" autocomplete="off" required />
        </label>
        <button type="submit" class="button primary" aria-busy={isBusy}>
          Sign in
        </button>
      </form>
      <p class="muted">
        No key yet? On the server, run
        <br />
        <code>fumehood keys create NAME --admin</code>
      </p>
    </main>
  );
}
