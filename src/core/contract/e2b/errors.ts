// Errors in the two forms that E2B's SDKs read: one for plain HTTP routes, and one for Connect RPCs.
import { z } from 'zod';
import { Problem } from '../problems.js';
import { SandboxError, type SandboxErrorCode } from '../sandbox.js';

const WIRE_CODES: Record<SandboxErrorCode, { status: number; connectCode: string }> = {
  invalid: { status: 400, connectCode: 'invalid_argument' },
  unauthenticated: { status: 401, connectCode: 'unauthenticated' },
  denied: { status: 403, connectCode: 'permission_denied' },
  not_found: { status: 404, connectCode: 'not_found' },
  exists: { status: 409, connectCode: 'already_exists' },
  conflict: { status: 409, connectCode: 'failed_precondition' },
  // The status is not 409, which the SDKs take to mean that a sandbox is paused already.
  rolled_back: { status: 412, connectCode: 'failed_precondition' },
  exhausted: { status: 429, connectCode: 'resource_exhausted' },
  unsupported: { status: 501, connectCode: 'unimplemented' },
  gone: { status: 502, connectCode: 'unavailable' },
  // The SDKs take Connect's `unavailable` to mean that the sandbox has ended, so we send `aborted`, which also
  // asks for a retry.
  unavailable: { status: 503, connectCode: 'aborted' },
  timed_out: { status: 504, connectCode: 'deadline_exceeded' },
  no_space: { status: 507, connectCode: 'resource_exhausted' },
};

export const restErrorSchema = z
  .object({ code: z.int().describe('The HTTP status again.'), message: z.string() })
  .meta({
    id: 'SandboxError',
    examples: [{ code: 404, message: 'The sandbox was not found. It has ended, or never was.' }],
  });

export const connectErrorSchema = z.object({ code: z.string().describe('Such as not_found.'), message: z.string() });

export function toRestError(error: SandboxError | Problem): z.infer<typeof restErrorSchema> {
  return { code: error instanceof Problem ? error.status : WIRE_CODES[error.code].status, message: error.message };
}

export function toConnectError(error: SandboxError): z.infer<typeof connectErrorSchema> {
  return { code: WIRE_CODES[error.code].connectCode, message: error.message };
}

export function unsupportedError(feature: string, alternative: string = ''): SandboxError {
  return new SandboxError('unsupported', `Fumehood does not support ${feature}. ${alternative}`.trim());
}

/** This describes a field of E2B's API that we recognize but cannot honour. */
export const unsupportedFieldSchema = z.unknown().optional().describe('Not supported.');

function isGiven(value: unknown): boolean {
  return typeof value === 'object' && value !== null ? Object.keys(value).length > 0 : value != null;
}

/** Throws an "unsupported" error unless the value is absent, null, or an empty object or array. */
export function rejectIfGiven(value: unknown, feature: string, alternative?: string): void {
  if (isGiven(value)) throw unsupportedError(feature, alternative);
}
