import type { ExecutionRequest } from '../../core/contract/request.js';
import { findLanguage } from '../../core/languages/index.js';
import type { Language } from '../../core/languages/language.js';

/**
 * Other services run the source as it is, so a fence in it must fail here too. Their callers don't know our name for the
 * source's file either, so that gives way to a file of theirs. A compiler would be given both, so there the clash is refused.
 */
export function asTheirSource(request: ExecutionRequest, languages: readonly Language[]): ExecutionRequest {
  const language = findLanguage(request.language ?? '', languages);
  const usualName = request.filename ?? language?.filename(request.code ?? '');
  const mayRename = !request.command && !language?.build;
  const isTaken = mayRename && request.files?.some(({ path }) => path.replace(/^\.\//, '') === usualName);
  return { ...request, format: 'plain', filename: isTaken ? `submitted_${usualName}` : request.filename };
}
