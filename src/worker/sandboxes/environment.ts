// The environment variables that every process of a sandbox gets, unless its template or its caller sets others.
import { type Restoration, SANDBOX_HOME, SANDBOX_USER, type SandboxSize } from '../../core/contract/sandbox.js';
import { threadCountVariables } from '../executions/environment.js';

const ROOT_VARIABLES = {
  USER: 'root',
  LOGNAME: 'root',
  // A package's question would get no answer, and pip would warn of root at every install.
  DEBIAN_FRONTEND: 'noninteractive',
  PIP_ROOT_USER_ACTION: 'ignore',
};

export function defaultEnvironment(size: SandboxSize, hasRoot: boolean): Record<string, string> {
  return {
    HOME: SANDBOX_HOME,
    USER: SANDBOX_USER,
    LOGNAME: SANDBOX_USER,
    LANG: 'C.UTF-8',
    // A program that is killed never flushes its buffer, and a caller who follows the output wants it at once.
    PYTHONUNBUFFERED: '1',
    // In a terminal, a pager or a prompt for a password would swallow the next command that a model types.
    PAGER: 'cat',
    GIT_TERMINAL_PROMPT: '0',
    ...threadCountVariables(size),
    ...(hasRoot && ROOT_VARIABLES),
  };
}

/** E2B's SDKs drop the fields of a reply that they don't know, so a caller can also read these through any command. */
export function restorationVariables(restored: Restoration | undefined): Record<string, string> {
  if (!restored) return {};
  return {
    FUMEHOOD_RESTORED_AT: new Date(restored.at).toISOString(),
    FUMEHOOD_FILES_SAVED_AT: new Date(restored.filesSavedAt).toISOString(),
    FUMEHOOD_RESTORE_CAUSE: restored.cause,
  };
}
