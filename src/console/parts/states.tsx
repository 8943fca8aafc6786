// What a screen shows while it loads, when it has nothing, and when it has failed.
import { CircleAlert, Inbox, Info, TriangleAlert } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { ApiError } from '../../client/errors.js';
import type { Resource } from '../calls/use-resource.js';
import { Text } from './text.js';

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function Loading(): VNode {
  return (
    <div class="skeleton" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="state">
      <span class="state-icon">
        <Inbox />
      </span>
      <h3>{title}</h3>
      <div class="muted">{children}</div>
    </div>
  );
}

interface FailureProps {
  error: unknown;
  retry(): unknown;
  /** This is added if the thing was not found. */
  ifMissing?: string | undefined;
}

export function Failure({ error, retry, ifMissing }: FailureProps): VNode {
  const refusal = error instanceof ApiError ? error : undefined;
  const isMissing = refusal?.status === 404;
  return (
    <div class="state" role="alert">
      <span class="state-icon failed">
        <CircleAlert />
      </span>
      <h3>{isMissing ? 'Not found' : 'This could not be loaded'}</h3>
      <p class="muted">
        <Text value={messageOf(error)} maxLength={2000} /> {isMissing && ifMissing}
      </p>
      <button type="button" class="button" onClick={retry}>
        Try again
      </button>
      {refusal?.requestId && <small class="muted mono">{refusal.requestId}</small>}
    </div>
  );
}

interface LoadedProps<T> {
  resource: Resource<T>;
  ifMissing?: string;
  children(data: T): ComponentChildren;
}

/** Data that could not be refreshed stays, under a notice that floats and so moves nothing. */
export function Loaded<T>({ resource: { data, error, reload }, ifMissing, children }: LoadedProps<T>): VNode {
  if (data === undefined) return error ? <Failure error={error} retry={reload} ifMissing={ifMissing} /> : <Loading />;
  return (
    <>
      {children(data)}
      {error !== undefined && (
        <div class="toast failed stale" role="alert">
          <CircleAlert />
          <Text value={`This screen is out of date. ${messageOf(error)}`} maxLength={300} />
        </div>
      )}
    </>
  );
}

const ICON_BY_TONE = { blue: Info, amber: TriangleAlert, red: CircleAlert };

export function Notice({ tone, children }: { tone: keyof typeof ICON_BY_TONE; children: ComponentChildren }): VNode {
  const Icon = ICON_BY_TONE[tone];
  return (
    <div class={`notice ${tone}`} role={tone === 'red' ? 'alert' : undefined}>
      <Icon />
      <div>{children}</div>
    </div>
  );
}
