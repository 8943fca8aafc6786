// E2B's filesystem service, which lists, moves, removes and watches files. Their content goes through file-routes.ts.
import { z } from 'zod';
import { emptyMessageSchema, streamingRoute, unaryRoute } from './route.js';

const SERVICE = 'filesystem.Filesystem';

const pathSchema = z
  .string()
  .default('')
  .describe("Relative to the template's workdir, by default /home/user, unless it is absolute.");
/** An empty path means the whole home folder, which must not be moved or removed by leaving a field out. */
const nonEmptyPathSchema = z.string().min(1);

const entrySchema = z
  .object({
    name: z.string(),
    path: z.string(),
    type: z
      .enum(['FILE_TYPE_FILE', 'FILE_TYPE_DIRECTORY', 'FILE_TYPE_SYMLINK'])
      .describe('For a link, that of its target, if that is a file or a folder.'),
    size: z.string().describe('Bytes.'),
    mode: z.int(),
    permissions: z.string(),
    owner: z.string(),
    group: z.string(),
    modifiedTime: z.iso.datetime(),
    isSymlink: z.boolean(),
    symlinkTarget: z.string().optional(),
    metadata: z.record(z.string(), z.string()).optional(),
  })
  .meta({ id: 'SandboxEntry' });
export type EntryInfo = z.infer<typeof entrySchema>;

const pathRequestSchema = z.object({ path: pathSchema });
const entryReplySchema = z.object({ entry: entrySchema });

const watchRequestSchema = z.object({
  path: pathSchema,
  recursive: z.boolean().default(false),
  includeEntry: z.boolean().default(false),
});
const watcherSchema = z.object({ watcherId: z.string() });
const eventSchema = z.object({
  name: z.string().describe('Relative to the watched folder.'),
  type: z.string().describe('EVENT_TYPE_ and one of CREATE, WRITE, REMOVE, RENAME, CHMOD.'),
  entry: entrySchema.optional(),
});
export type FilesystemEvent = z.infer<typeof eventSchema>;

export const FILESYSTEM_ROUTES = {
  stat: unaryRoute({
    name: `${SERVICE}/Stat`,
    summary: 'Describe a file or a folder',
    request: pathRequestSchema,
    reply: entryReplySchema,
  }),
  makeDir: unaryRoute({
    name: `${SERVICE}/MakeDir`,
    summary: 'Make a folder, and those above it',
    request: pathRequestSchema,
    reply: entryReplySchema,
  }),
  listDir: unaryRoute({
    name: `${SERVICE}/ListDir`,
    summary: 'List a folder',
    request: z.object({ path: pathSchema, depth: z.int().min(0).default(1) }),
    reply: z.object({ entries: z.array(entrySchema) }),
  }),
  move: unaryRoute({
    name: `${SERVICE}/Move`,
    summary: 'Move a file or a folder',
    request: z.object({ source: nonEmptyPathSchema, destination: nonEmptyPathSchema }),
    reply: entryReplySchema,
  }),
  remove: unaryRoute({
    name: `${SERVICE}/Remove`,
    summary: 'Remove a file or a whole folder',
    request: z.object({ path: nonEmptyPathSchema }),
    reply: emptyMessageSchema,
  }),
  watchDir: streamingRoute({
    name: `${SERVICE}/WatchDir`,
    summary: "Follow a folder's changes",
    request: watchRequestSchema,
    reply: z.object({ start: emptyMessageSchema, filesystem: eventSchema, keepalive: emptyMessageSchema }).partial(),
    keepAlive: { keepalive: {} },
  }),
  createWatcher: unaryRoute({
    name: `${SERVICE}/CreateWatcher`,
    summary: "Begin to collect a folder's changes",
    request: watchRequestSchema,
    reply: watcherSchema,
  }),
  getWatcherEvents: unaryRoute({
    name: `${SERVICE}/GetWatcherEvents`,
    summary: 'The changes since the last call',
    request: watcherSchema,
    reply: z.object({ events: z.array(eventSchema) }),
  }),
  removeWatcher: unaryRoute({
    name: `${SERVICE}/RemoveWatcher`,
    summary: 'Stop collecting changes',
    request: watcherSchema,
    reply: emptyMessageSchema,
  }),
};
