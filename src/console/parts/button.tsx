import { Check, Copy, type LucideIcon } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { toastFailure } from '../shell/toasts.js';

const COPIED_MS = 1500;

export interface ButtonProps {
  kind?: 'plain' | 'primary' | 'danger' | 'quiet';
  icon?: LucideIcon;
  /** This names a button that has only an icon, or whose text is the same in every row. */
  label?: string;
  isDisabled?: boolean;
  /** While a promise from this is pending, further clicks are ignored. If it fails, a toast says why. */
  onClick(): unknown;
  children?: ComponentChildren;
}

export function Button({ kind = 'plain', icon: Icon, label, isDisabled, onClick, children }: ButtonProps): VNode {
  const [isBusy, setBusy] = useState(false);
  const click = (): void => {
    if (isBusy || isDisabled) return;
    const outcome = onClick();
    if (!(outcome instanceof Promise)) return;
    setBusy(true);
    outcome.catch(toastFailure).finally(() => setBusy(false));
  };
  // A button with the disabled attribute would drop the keyboard's focus.
  return (
    <button
      type="button"
      class={`button ${kind}${children ? '' : ' icon'}`}
      aria-label={label}
      title={children ? undefined : label}
      aria-busy={isBusy}
      aria-disabled={isDisabled}
      onClick={click}
    >
      {Icon && <Icon />}
      {children}
    </button>
  );
}

/** Browsers offer navigator.clipboard only over HTTPS and on loopback. */
async function copyText(text: string): Promise<void> {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  const fill = (event: ClipboardEvent): void => {
    event.preventDefault();
    event.clipboardData?.setData('text/plain', text);
  };
  document.addEventListener('copy', fill);
  const wasCopied = document.execCommand('copy');
  document.removeEventListener('copy', fill);
  if (!wasCopied) throw new Error('The browser refused to copy. Select the text, and copy it by hand.');
}

export function CopyButton({ text, what }: { text: string; what: string }): VNode {
  const [isCopied, setCopied] = useState(false);
  const copy = async (): Promise<void> => {
    await copyText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), COPIED_MS);
  };
  return <Button kind="quiet" icon={isCopied ? Check : Copy} label={`Copy ${what}`} onClick={copy} />;
}
