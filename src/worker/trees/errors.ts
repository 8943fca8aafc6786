// Explains to a caller why files could not be saved or restored.
import { Problem } from '../../core/contract/problems.js';
import { SandboxError, type SandboxErrorCode } from '../../core/contract/sandbox.js';
import { isOutage } from '../../core/store/errors.js';
import { messageOf } from '../../core/system/errors.js';
import { DamagedTreeError, StaleTreeError } from '../../core/trees/errors.js';
import { GuestSyscallError } from '../guest-client/connection.js';

const SYSCALL_ERRORS: Record<string, [code: SandboxErrorCode, explanation: string]> = {
  ENOSPC: ['no_space', 'They do not fit in the writable folders.'],
  ENOMEM: ['no_space', 'They do not fit in the memory.'],
  ENAMETOOLONG: ['invalid', 'A path is over 4,095 bytes long. Shorten or remove it.'],
  ENOTSUP: ['invalid', "Some have xattrs, which this worker's kernel cannot keep in a tmpfs. That needs Linux 6.6."],
  EBADMSG: ['invalid', 'Their content in storage does not match its checksum.'],
  ESTALE: ['unavailable', 'A file changed while it was being replaced. Try again.'],
};

function explain(error: unknown): [code: SandboxErrorCode, explanation: string] | undefined {
  if (error instanceof SandboxError) return [error.code, error.message];
  if (error instanceof Problem) return ['exhausted', error.message];
  if (error instanceof DamagedTreeError) return ['invalid', error.message];
  if (error instanceof StaleTreeError || isOutage(error)) return ['unavailable', messageOf(error)];
  if (error instanceof GuestSyscallError)
    return SYSCALL_ERRORS[error.code] ?? ['invalid', `The cause is ${error.code}.`];
  return undefined;
}

/**
 * Returns a `.catch` handler that throws a SandboxError whose message begins with `whatFailed`, which is a sentence. An
 * error of any unexpected kind is thrown on as it is. No code is `conflict`, which to the SDKs means "paused already".
 */
export function toTreeError(whatFailed: string): (error: unknown) => never {
  return (error) => {
    const explained = explain(error);
    if (!explained) throw error;
    const [code, explanation] = explained;
    throw Object.assign(new SandboxError(code, `${whatFailed} ${explanation}`), { cause: error });
  };
}
