// Puts the SDK's complaints in the log: an export that failed, spans that it dropped, or a setting that it ignored.
import { DiagLogLevel, diag } from '@opentelemetry/api';
import { setGlobalErrorHandler } from '@opentelemetry/core';
import { codeOf, messageOf } from '../../core/system/errors.js';
import type { Log } from '../../core/telemetry/log.js';

/** A collector that is down fails every export, so the log gets one line in this time. */
const LOG_INTERVAL_MS = 60_000;
const MAX_REASON_CHARACTERS = 300;

/** Returns the function that logs a fault, for those that the SDK throws and does not report. */
export function logSdkFaults(log: Log): (fault: unknown) => void {
  let loggedAt = -Infinity;
  const reportFault = (fault: unknown): void => {
    if (performance.now() - loggedAt < LOG_INTERVAL_MS) return;
    loggedAt = performance.now();
    log.warn({ reason: reasonOf(fault).slice(0, MAX_REASON_CHARACTERS) }, 'spans may be lost');
  };
  const reportTexts = (...parts: unknown[]): void =>
    reportFault(parts.filter((part) => typeof part === 'string').join(' '));
  const ignore = (): void => {};
  setGlobalErrorHandler(reportFault);
  diag.setLogger(
    { error: reportTexts, warn: reportTexts, info: ignore, debug: ignore, verbose: ignore },
    { logLevel: DiagLogLevel.WARN, suppressOverrideMessage: true },
  );
  return reportFault;
}

/** A code is preferred to a message, because Node's message about a malformed header quotes it, and it may be a key. */
function reasonOf(fault: unknown): string {
  const hasHttpStatus = fault instanceof Error && 'code' in fault && typeof fault.code === 'number';
  return hasHttpStatus ? `The collector answered ${fault.code}.` : (codeOf(fault) ?? messageOf(fault));
}
