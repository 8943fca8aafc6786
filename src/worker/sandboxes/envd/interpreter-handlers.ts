// The handlers of the code interpreter. They call `sandbox.contexts` (../contexts/), which runs the kernels.
import {
  type INTERPRETER_ROUTES,
  NDJSON_TYPE,
  newContextSchema,
  type OutputLine,
  runCodeSchema,
} from '../../../core/contract/e2b/envd/interpreter-routes.js';
import type { RunEvent } from '../../../core/contract/run-event.js';
import { absolutePath } from '../files/paths.js';
import type { Handlers } from './bind-handlers.js';
import { sendJson } from './call.js';
import { readMessage } from './request-body.js';
import { streamResponse } from './streaming.js';

const KEEP_ALIVE_LINE: OutputLine = { type: 'keepalive' };
const KEEP_ALIVE_INTERVAL_MS = 5000;
const NANOSECONDS_PER_MS = 1e6;

export const INTERPRETER_HANDLERS: Handlers<typeof INTERPRETER_ROUTES> = {
  async runCode(call) {
    const body = await readMessage(runCodeSchema, call);
    const cell = {
      code: body.code,
      contextId: body.context_id ?? undefined,
      language: body.language ?? undefined,
      env: body.env_vars ?? undefined,
    };
    const events = call.sandbox.runCode(cell, call.signal);
    await streamResponse(call, toOutputLines(events), {
      contentType: NDJSON_TYPE,
      encode: encodeLine,
      keepAlive: { message: KEEP_ALIVE_LINE, intervalMs: KEEP_ALIVE_INTERVAL_MS },
    });
    call.response.end();
  },

  async createContext(call) {
    const { language, cwd } = await readMessage(newContextSchema, call);
    const options = { language: language ?? undefined, cwd: absolutePath(cwd ?? '', call.sandbox.files.baseFolders) };
    sendJson(call.response, 200, await call.sandbox.contexts.create(options));
  },

  async listContexts({ sandbox, response }) {
    sendJson(response, 200, sandbox.contexts.list());
  },

  async restartContext({ sandbox, params, response }) {
    await sandbox.contexts.restart(params.id ?? '');
    response.writeHead(204).end();
  },

  async removeContext({ sandbox, params, response }) {
    sandbox.contexts.remove(params.id ?? '');
    response.writeHead(204).end();
  },
};

async function* toOutputLines(events: AsyncIterable<RunEvent>): AsyncGenerator<OutputLine> {
  // Keep-alives begin only after a first message, and a run that has to wait its turn needs them too.
  yield KEEP_ALIVE_LINE;
  for await (const event of events) yield toOutputLine(event);
  yield { type: 'end_of_execution' };
}

function toOutputLine(event: RunEvent): OutputLine {
  if (event.type === 'started') return { type: 'number_of_executions', execution_count: event.count };
  if (event.type === 'result') return { type: 'result', is_main_result: event.isMain, ...event.formats };
  if (event.type === 'error') return { ...event };
  return { ...event, timestamp: Date.now() * NANOSECONDS_PER_MS };
}

/** The line is pure ASCII, because some SDKs corrupt a character whose bytes are split between two chunks. */
function encodeLine(line: OutputLine): string {
  const toEscape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return `${JSON.stringify(line).replace(/[\u007f-\uffff]/g, toEscape)}\n`;
}
