// What the routes of E2B's control plane have in common.
import type { FastifyReply, FastifyRequest, FastifySchema } from 'fastify';
import { z } from 'zod';
import { restErrorSchema } from '../../../core/contract/e2b/errors.js';
import { SandboxError } from '../../../core/contract/sandbox.js';
import type { SandboxChange } from '../../../core/contract/worker-calls.js';
import { recheckKey } from '../../http/auth.js';
import type { WaitingCall } from '../../sandboxes/sandbox-creator.js';
import type { ChangedSandbox, SandboxService } from '../../sandboxes/sandbox-service.js';
import type { Services } from '../../services.js';
import { addSandboxToLog } from './log-fields.js';

export interface ControlOptions extends Services {
  previewDomain: string | undefined;
}

export type OperationDocs = Pick<FastifySchema, 'tags' | 'operationId' | 'summary' | 'deprecated'>;

export const ERROR_RESPONSES = {
  '4XX': restErrorSchema.describe('A refusal.'),
  '5XX': restErrorSchema.describe('501: not supported. 503: try again.'),
};
export const NO_CONTENT_RESPONSES = { 204: z.undefined().describe('Done.'), ...ERROR_RESPONSES };
export const paramsSchema = z.object({ sandboxID: z.string() });

export function changeSandbox(
  sandboxes: SandboxService,
  request: FastifyRequest<{ Params: z.infer<typeof paramsSchema> }>,
  change: SandboxChange,
): Promise<ChangedSandbox> {
  addSandboxToLog(request, request.params.sandboxID);
  return sandboxes.change(request.owner, request.params.sandboxID, change, request.id).catch(rethrowGoneAsNotFound);
}

/** For a sandbox that has ended, the control plane answers 404, whereas the routes into a sandbox answer 502. */
export function rethrowGoneAsNotFound(error: unknown): never {
  throw error instanceof SandboxError && error.code === 'gone' ? new SandboxError('not_found', error.message) : error;
}

export function waitingCallOf(request: FastifyRequest, reply: FastifyReply, options: ControlOptions): WaitingCall {
  return {
    requestId: request.id,
    isAbandoned: () => reply.raw.destroyed || options.draining.aborted,
    recheckKey: () => recheckKey(request, options),
  };
}

export function operation(operationId: string, summary: string): OperationDocs {
  return { tags: ['sandboxes'], operationId, summary };
}
