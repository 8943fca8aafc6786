// The entry point of `fumehood/agents`. Every name that it exports is public API. It is apart from `fumehood/client`
// because it needs Node and git, where that needs only `fetch`.
export { ApiError, ConnectionError, FumehoodError } from '../errors.js';
export type { FumehoodOptions } from '../types.js';
export { Agents } from './agents.js';
export { AgentError, PatchError } from './errors.js';
export { applyPatch } from './patch/apply.js';
export type { AgentSession } from './session.js';
export type * from './types.js';
