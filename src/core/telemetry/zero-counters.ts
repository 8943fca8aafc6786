// Prometheus sees no increase in a series that first appears at 1, so an alert would miss the first event of each kind.
// These functions create each labelled counter's series at 0 beforehand. They leave an existing series unchanged.
import { DECISION_BY_REASON } from '../contract/egress-log.js';
import { hasEnded, SERVICE_ERROR_IS_RETRYABLE, statusSchema } from '../contract/execution.js';
import type { Metrics } from './metrics.js';

export function zeroExecutionCounters(metrics: Metrics, languages: readonly string[]): void {
  for (const language of [...languages, 'none']) {
    for (const status of statusSchema.options.filter(hasEnded)) metrics.executions.inc({ language, status }, 0);
  }
  for (const code of Object.keys(SERVICE_ERROR_IS_RETRYABLE)) metrics.executionErrors.inc({ code }, 0);
}

export function zeroRouteCounters(metrics: Metrics, method: string, route: string, statuses: readonly string[]): void {
  for (const status of new Set([...statuses, '500', '503'])) metrics.httpRequests.inc({ method, route, status }, 0);
}

export function zeroWorkerCounters(metrics: Metrics): void {
  for (const operation of ['start', 'remove']) metrics.containerFailures.inc({ operation }, 0);
  for (const reason of ['killed', 'timeout', 'stored', 'shutdown', 'memory', 'lost'])
    metrics.sandboxesEnded.inc({ reason }, 0);
  for (const outcome of ['saved', 'failed']) metrics.saves.inc({ outcome }, 0);
  for (const status of ['ready', 'error']) metrics.builds.inc({ status }, 0);
  for (const files of ['all', 'last_save']) metrics.restores.inc({ files }, 0);
  for (const [reason, decision] of Object.entries(DECISION_BY_REASON)) {
    metrics.egressConnections.inc({ decision, reason }, 0);
  }
  for (const outcome of ['delivered', 'retried', 'given_up']) metrics.webhookTries.inc({ outcome }, 0);
  for (const direction of ['sent', 'received']) metrics.egressBytes.inc({ direction }, 0);
}

export function zeroTemplateCounters(metrics: Metrics, template: string): void {
  for (const counter of [metrics.poolHits, metrics.waitingUsed, metrics.forksUsed, metrics.sandboxesStarted])
    counter.inc({ template }, 0);
  for (const reason of ['empty', 'limits']) metrics.poolMisses.inc({ template, reason }, 0);
}

export function zeroRuntimeCounters(metrics: Metrics, runtime: string): void {
  for (const outcome of ['passed', 'failed']) metrics.proofs.inc({ runtime, outcome }, 0);
}
