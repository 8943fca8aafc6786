import type { Log } from '../../core/telemetry/log.js';
import type { Tracer } from '../../core/telemetry/tracing/tracer.js';
import type { Closer, Roles } from '../parts.js';
import type { Settings } from '../settings.js';
import { readTracingSettings } from './settings.js';

/** Returns undefined if traces are off. Call this first, so that its closer runs after the last span has ended. */
export async function openTracer(
  roles: Roles,
  settings: Pick<Settings, 'readVariable'>,
  log: Log,
  closers: Closer[],
): Promise<Tracer | undefined> {
  const tracingSettings = readTracingSettings(settings.readVariable);
  if (!tracingSettings) return undefined;
  // The import is dynamic so that a process that sends no traces never loads the SDK.
  const { startSdk } = await import('./sdk.js');
  const { tracer, close } = await startSdk(tracingSettings, roles, log);
  closers.push(close);
  log.info({ collector: new URL(tracingSettings.url).origin, protocol: tracingSettings.protocol }, 'traces are on');
  return tracer;
}
