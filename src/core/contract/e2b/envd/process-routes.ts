// E2B's process service, which runs commands and terminals. Its messages are Protobuf's JSON form, in which a sender
// leaves out default values and a reader ignores unknown fields.
import { z } from 'zod';
import { argumentSchema, boundedList, environmentSchema } from '../../fields.js';
import { emptyMessageSchema, streamingRoute, unaryRoute } from './route.js';

const SERVICE = 'process.Process';

/** Protobuf's JSON form may give an enum's value by its name or by its number. */
export const SIGNAL_NUMBERS = { SIGNAL_SIGKILL: 9, SIGNAL_SIGTERM: 15 } as const;

const cellCountSchema = z.int().min(0).max(65_535).default(0);
const base64Schema = z.string().regex(/^[\w+/-]*={0,2}$/, 'must be base64.');

const ptySchema = z.object({
  size: z.object({ cols: cellCountSchema, rows: cellCountSchema }).default({ cols: 80, rows: 24 }),
});
export type Pty = z.infer<typeof ptySchema>;

const inputSchema = z.object({ stdin: base64Schema.optional(), pty: base64Schema.optional() }).describe('In base64.');
export type ProcessInput = z.infer<typeof inputSchema>;

const selectionSchema = z.object({
  process: z.union([z.object({ pid: z.int() }), z.object({ tag: z.string() })], { error: 'must give a pid or a tag.' }),
});

const configSchema = z.object({
  cmd: argumentSchema.min(1),
  args: boundedList(argumentSchema, 4096).default([]),
  envs: environmentSchema.default({}),
  cwd: argumentSchema.optional(),
});

const processInfoSchema = z.object({ pid: z.int(), tag: z.string().optional(), config: configSchema });
export type ProcessInfo = z.infer<typeof processInfoSchema>;

export const processEventSchema = z.object({
  event: z
    .object({
      start: z.object({
        pid: z.int(),
        offset: z.int().optional().describe('In a replay, how many bytes of output came before it.'),
        replayBytes: z.int().optional().describe('How many bytes the replay has.'),
      }),
      data: z.object({ stdout: z.string(), stderr: z.string(), pty: z.string() }).partial().describe('In base64.'),
      end: z.object({ exitCode: z.int(), exited: z.boolean(), status: z.string(), error: z.string().optional() }),
      keepalive: emptyMessageSchema,
    })
    .partial(),
});
export type ProcessEvent = z.infer<typeof processEventSchema>;

const KEEP_ALIVE_EVENT: ProcessEvent = { event: { keepalive: {} } };

export const PROCESS_ROUTES = {
  start: streamingRoute({
    name: `${SERVICE}/Start`,
    summary: 'Start a command and follow it. It is killed after Connect-Timeout-Ms, and not when the caller leaves',
    request: z.object({
      process: configSchema,
      pty: ptySchema.optional(),
      tag: z.string().max(256).optional(),
      stdin: z.boolean().default(true),
      transcript: argumentSchema
        .min(1)
        .optional()
        .describe(
          'Keeps its last MiB of output for Connect to replay, and writes that to this file when it ends, as a ' +
            'line of JSON for each message. Only one running command can name a file. E2B has no such field.',
        ),
    }),
    reply: processEventSchema,
    keepAlive: KEEP_ALIVE_EVENT,
  }),
  connect: streamingRoute({
    name: `${SERVICE}/Connect`,
    summary: 'Follow a command from now on, or from an offset in its transcript',
    request: selectionSchema.extend({
      offset: z
        .int()
        .min(0)
        .optional()
        .describe('Replays the output after this many bytes, of both streams together. E2B has no such field.'),
    }),
    reply: processEventSchema,
    keepAlive: KEEP_ALIVE_EVENT,
  }),
  list: unaryRoute({
    name: `${SERVICE}/List`,
    summary: 'The commands that are running',
    request: emptyMessageSchema,
    reply: z.object({ processes: z.array(processInfoSchema) }),
  }),
  sendInput: unaryRoute({
    name: `${SERVICE}/SendInput`,
    summary: 'Write to a command',
    request: selectionSchema.extend({ input: inputSchema }),
    reply: emptyMessageSchema,
  }),
  streamInput: streamingRoute({
    name: `${SERVICE}/StreamInput`,
    summary: 'Write to a command, as a stream',
    request: z.object({ start: selectionSchema, data: z.object({ input: inputSchema }) }).partial(),
    reply: emptyMessageSchema,
  }),
  closeStdin: unaryRoute({
    name: `${SERVICE}/CloseStdin`,
    summary: "End a command's input",
    request: selectionSchema,
    reply: emptyMessageSchema,
  }),
  sendSignal: unaryRoute({
    name: `${SERVICE}/SendSignal`,
    summary: 'Signal a command and its children',
    request: selectionSchema.extend({
      signal: z.literal(['SIGNAL_SIGKILL', 'SIGNAL_SIGTERM', ...Object.values(SIGNAL_NUMBERS)]),
    }),
    reply: emptyMessageSchema,
  }),
  update: unaryRoute({
    name: `${SERVICE}/Update`,
    summary: 'Resize a terminal',
    request: selectionSchema.extend({ pty: ptySchema.optional() }),
    reply: emptyMessageSchema,
  }),
};
