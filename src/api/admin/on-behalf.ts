// Lets an admin key call the routes of another key, by naming that key in a header. It can look, stop or save what
// is running, and enter a sandbox. It can't submit work or erase a result.
import type { FastifyRequest } from 'fastify';
import type { AuditAction } from '../../core/contract/admin/audit.js';
import { HOST_RULE_PATH, ON_BEHALF_HEADER } from '../../core/contract/console.js';
import { Problem } from '../../core/contract/problems.js';
import { keyNotFound } from '../../core/store/key-changes.js';
import type { Services } from '../services.js';
import { auditIntervention, requireAdmin } from './access.js';

const READING_ROUTES: ReadonlySet<string> = new Set([
  '/v1/executions',
  '/v1/executions/:id',
  '/v1/executions/:id/events',
  '/v1/executions/:id/request',
  '/v1/executions/:id/artifacts/*',
  '/v1/batches',
  '/v1/batches/:id',
  '/v1/batches/:id/results',
  '/v1/egress-log',
  HOST_RULE_PATH,
  '/v1/languages',
  '/v1/templates',
  '/v1/activity',
  '/v2/sandboxes',
  '/sandboxes/:sandboxID',
  '/sandboxes/:sandboxID/metrics',
  '/snapshots',
  '/v2/templates',
  '/v2/templates/:templateID',
  '/templates/:templateID/builds',
  '/templates/:templateID/builds/:buildID/status',
]);

const CHANGING_ROUTES: ReadonlyMap<string, AuditAction> = new Map([
  ['POST /v1/executions/:id/cancel', 'execution.cancel'],
  ['POST /v1/batches/:id/cancel', 'batch.cancel'],
  // The reply has the sandbox's token, which opens its files and its terminal.
  ['POST /v2/sandboxes/:sandboxID/connect', 'sandbox.connect'],
  ['POST /sandboxes/:sandboxID/pause', 'sandbox.pause'],
  ['POST /sandboxes/:sandboxID/snapshots', 'sandbox.snapshot'],
  ['DELETE /sandboxes/:sandboxID', 'sandbox.kill'],
]);

/** Call this once the caller's own key has been checked. */
export async function actOnBehalfIfAsked(request: FastifyRequest, services: Services): Promise<void> {
  const header = request.headers[ON_BEHALF_HEADER];
  if (header === undefined) return;
  requireAdmin(request);
  const { url = '' } = request.routeOptions;
  const action = CHANGING_ROUTES.get(`${request.method} ${url}`);
  if (!action && !(request.method === 'GET' && READING_ROUTES.has(url))) {
    throw new Problem('forbidden', "X-On-Behalf-Of: this route can't be called for another key. Leave the header out.");
  }
  const key = await services.keys.find(String(header));
  if (!key) throw keyNotFound(String(header));
  request.owner = key.id;
  request.keyName = key.name;
  if (action) await auditIntervention(request, action, services);
}
