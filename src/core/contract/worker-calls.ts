// The control calls that an api sends to a worker's internal server, and their replies. The two may be of different
// releases, so fields are only ever added.
import { z } from 'zod';
import { buildSpecSchema } from './builds.js';
import { sandboxNetworkSchema } from './network.js';
import {
  endReasonSchema,
  lifetimeSchema,
  sandboxErrorCodeSchema,
  sandboxSpecSchema,
  usageSampleSchema,
} from './sandbox.js';

export const CONTROL_PATH = '/internal/control';
export const TUNNEL_PATH = '/internal/tunnel';
export const INTERNAL_HEADERS = {
  secret: 'x-fumehood-secret',
  sandbox: 'x-fumehood-sandbox',
  port: 'x-fumehood-port',
  requestId: 'x-fumehood-request-id',
} as const;
/** A worker answers with this status when a call carries a secret that is not its own. */
export const MISDIRECTED_STATUS = 421;

const id = z.string();
/** The worker logs the api's id for the request, so that the two logs can be matched. */
const requestId = z.string().optional();
const durationMsSchema = z.number().min(0);

const callerSchema = z.object({ owner: z.string(), keyName: z.string() });

const createCallSchema = z.object({
  /** With `restore`, the sandbox starts with saved files: those that its record points to, a volume's or a built image's. */
  action: z.enum(['create', 'restore']),
  id,
  epoch: z.number().default(0),
  caller: callerSchema,
  description: sandboxSpecSchema,
  /** Without this, the sandbox has the rules that were saved with its files. */
  network: sandboxNetworkSchema.optional(),
  /** These are added to any variables that were saved with its files. */
  env: z.record(z.string(), z.string()),
  /** This is set if the sandbox has had a container before. It says how that ended, and how the sandbox's life stood. */
  previous: z.object({ lifetime: lifetimeSchema, cause: endReasonSchema }).optional(),
  timeoutMs: durationMsSchema,
  pausedMs: durationMsSchema,
  requestId,
  /** If true, the caller's key must leave some of the worker's slots and memory for the deployment's other keys. */
  leavesRoom: z.boolean().optional(),
  /** If true, a worker that can't restore the saved memory refuses the sandbox, because another may be able to. */
  needsMemory: z.boolean().optional(),
});
export type CreateCall = z.infer<typeof createCallSchema>;

/**
 * `look` changes nothing, and only reads the sandbox's state. `wake` resumes it, and has it run for at least `ms`.
 * `dropMemory` ends a paused sandbox's freeze at its caller's wish, and `store` does so to make room. `save` saves its
 * files, and `syncVolumes` only its volumes.
 */
const changeSchema = z.union([
  z.object({
    action: z.enum([
      'look',
      'usage',
      'pause',
      'pauseWithoutMemory',
      'dropMemory',
      'store',
      'save',
      'syncVolumes',
      'kill',
    ]),
  }),
  z.object({ action: z.enum(['setTimeout', 'setPausedMs', 'wake']), ms: durationMsSchema }),
  z.object({ action: z.literal('setNetwork'), network: sandboxNetworkSchema }),
]);
export type SandboxChange = z.infer<typeof changeSchema>;

/**
 * These are about all of a worker's sandboxes. `saveAll` leaves them running, and `drain` hands them back. With `cordon`
 * the worker also takes no more work, until `uncordon`.
 */
const operatorCallSchema = z.object({ action: z.enum(['saveAll', 'drain', 'cordon', 'uncordon']) });
export type OperatorCall = z.infer<typeof operatorCallSchema>;

/** Each failure names a sandbox by the start of its id, and gives the cause. */
export const operatorReplySchema = z.object({ saved: z.number(), failures: z.array(z.string()) });
export type OperatorReply = z.infer<typeof operatorReplySchema>;

/** The worker answers once it has taken the build over, and reports the rest to the build's record. */
const buildCallSchema = z.object({
  action: z.literal('build'),
  buildId: z.string(),
  caller: callerSchema,
  spec: buildSpecSchema,
  sandboxSize: z.object({ cpus: z.number(), memoryMb: z.number() }),
  requestId,
});
export type BuildCall = z.infer<typeof buildCallSchema>;

export const workerCallSchema = z.union([
  buildCallSchema,
  createCallSchema,
  operatorCallSchema,
  changeSchema.and(z.object({ id, requestId })),
  z.object({ action: z.literal('install'), template: z.string() }),
]);
export type WorkerCall = z.infer<typeof workerCallSchema>;

export const workerReplySchema = z.object({
  lifetime: lifetimeSchema,
  /** This is true if the call paused or resumed the sandbox. */
  stateChanged: z.boolean().default(false),
  usage: z.array(usageSampleSchema).default([]),
  /** These are the rules that the worker granted, which may differ from those requested. */
  network: sandboxNetworkSchema.default({}),
});
export type WorkerReply = z.infer<typeof workerReplySchema>;

/** `progress` says how far the template's build has come. */
export const installReplySchema = z.object({ progress: z.string().optional() });
export type InstallReply = z.infer<typeof installReplySchema>;

export const workerErrorSchema = z.object({ code: sandboxErrorCodeSchema, message: z.string() });
