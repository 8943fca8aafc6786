// `fumehood/client`. Every name here is a promise to its users. Nothing that it loads lies outside this folder.
export { ApiError, ConnectionError, FumehoodError } from './errors.js';
export { Fumehood } from './fumehood.js';
export type {
  Artifact,
  CallOptions,
  EndedExecution,
  ErrorCode,
  EventsOptions,
  Execution,
  ExecutionEvent,
  ExecutionRequest,
  FumehoodOptions,
  Hint,
  Language,
  Limits,
  RunOptions,
  Status,
  Template,
} from './types.js';
