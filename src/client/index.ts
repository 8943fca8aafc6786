// The entry point of `fumehood/client`. Every name that it exports is public API, and at run time it must load nothing
// from outside this folder.
export type { Batches } from './batches.js';
export { ApiError, ConnectionError, FumehoodError } from './errors.js';
export { Fumehood } from './fumehood.js';
export type {
  Artifact,
  Batch,
  BatchRequest,
  BatchResult,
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
  ResultsOptions,
  RunOptions,
  Status,
  Template,
} from './types.js';
