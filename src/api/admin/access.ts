// Who may use an admin's powers, and how their use gets into the audit log.
import type { FastifyRequest } from 'fastify';
import type { Actor, AuditAction } from '../../core/contract/admin/audit.js';
import { Problem } from '../../core/contract/problems.js';
import { shortId } from '../../core/contract/sandbox.js';
import type { Services } from '../services.js';

const MAX_SUBJECT_LENGTH = 32;

export function requireAdmin({ admin }: FastifyRequest): void {
  if (admin) return;
  throw new Problem(
    'forbidden',
    'This needs an admin key. The operator makes one with: fumehood keys create NAME --admin',
  );
}

export function actorOf(request: FastifyRequest): Actor {
  return {
    actor: request.admin?.keyName ?? (request.keyName || undefined),
    address: request.ip,
    requestId: request.id,
  };
}

/**
 * Records that an admin is about to act on what `request.keyName` owns. The entry comes first, so that nothing is done
 * unrecorded. It may so stand for an attempt that then failed.
 */
export async function auditIntervention(
  request: FastifyRequest,
  action: AuditAction,
  { audit }: Services,
): Promise<void> {
  const { id = '', sandboxID } = request.params as { id?: string; sandboxID?: string };
  const subject = sandboxID === undefined ? id.slice(0, MAX_SUBJECT_LENGTH) : shortId(sandboxID);
  await audit.append({ ...actorOf(request), action, keyName: request.keyName, subject: subject.toWellFormed() });
}

/** Makes the request that of the key with this id. Returns false if there is no such key. */
export async function actFor(owner: string | undefined, request: FastifyRequest, { keys }: Services): Promise<boolean> {
  const keyName = owner && (await keys.nameOf(owner));
  if (!owner || !keyName) return false;
  request.owner = owner;
  request.keyName = keyName;
  return true;
}
