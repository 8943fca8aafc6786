// Modal dialogs. The browser's own element traps the focus, closes on Escape, and hands the focus back.
import { X } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Button, type ButtonProps } from './button.js';
import { messageOf, Notice } from './states.js';
import { Text } from './text.js';

interface DialogProps {
  title: string;
  isWide?: boolean;
  onClose(): void;
  children: ComponentChildren;
}

export function Dialog({ title, isWide, onClose, children }: DialogProps): VNode {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>('input, select, textarea')?.focus();
    return () => dialog?.close();
  }, []);
  return (
    <dialog ref={element} class={isWide ? 'wide' : undefined} aria-label={title} onClose={onClose}>
      <header>
        <h2>{title}</h2>
        <Button kind="quiet" icon={X} label="Close" onClick={onClose} />
      </header>
      <div class="stack">{children}</div>
    </dialog>
  );
}

/** Returns the text of the field with this name, which is empty if there is none. */
export type FieldReader = (name: string) => string;

interface FormProps {
  title: string;
  submitLabel: string;
  isDangerous?: boolean;
  isWide?: boolean;
  /** The dialog closes if this succeeds, and shows the error if it fails. */
  onSubmit(field: FieldReader, form: FormData): Promise<unknown>;
  children: ComponentChildren;
}

function FormDialog({
  title,
  submitLabel,
  isDangerous,
  isWide,
  onSubmit,
  onClose,
  children,
}: FormProps & { onClose(): void }): VNode {
  const [problem, setProblem] = useState<string | undefined>(undefined);
  const [isBusy, setBusy] = useState(false);
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    if (isBusy || !(event.currentTarget instanceof HTMLFormElement)) return;
    const form = new FormData(event.currentTarget);
    setBusy(true);
    onSubmit((name) => String(form.get(name) ?? '').trim(), form)
      .then(onClose, (error: unknown) => setProblem(messageOf(error)))
      .finally(() => setBusy(false));
  };
  return (
    <Dialog title={title} isWide={isWide} onClose={onClose}>
      <form class="stack" onSubmit={submit}>
        {children}
        {problem && (
          <Notice tone="red">
            <Text value={problem} />
          </Notice>
        )}
        <div class="row end">
          <Button onClick={onClose}>Go back</Button>
          <button type="submit" class={`button ${isDangerous ? 'destructive' : 'primary'}`} aria-busy={isBusy}>
            {submitLabel}
          </button>
        </div>
      </form>
    </Dialog>
  );
}

/** This button asks before it acts. The children are the dialog's text and fields. */
export function FormButton({ button, ...form }: FormProps & { button: Omit<ButtonProps, 'onClick'> }): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button {...button} onClick={() => setOpen(true)} />
      {isOpen && <FormDialog {...form} onClose={() => setOpen(false)} />}
    </>
  );
}

export function Field({ label, help, children }: { label: string; help?: string; children: ComponentChildren }): VNode {
  return (
    <div class="field">
      {/* biome-ignore lint/a11y/noLabelWithoutControl: The control is among the children. */}
      <label class="field">
        {label}
        {children}
      </label>
      {help && <small class="muted">{help}</small>}
    </div>
  );
}
