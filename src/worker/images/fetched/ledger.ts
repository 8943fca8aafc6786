// Lists the images that a host has fetched or unpacked, and which workers are using each. Workers that share a data folder
// share those images and their bound on disk, so the list is a file there.
import { join } from 'node:path';
import { z } from 'zod';
import { OperatorError } from '../../../core/system/errors.js';
import { readIfPresent, replaceFile, withFileLock } from '../../../core/system/shared-files.js';

/** Another worker holds the lock while it removes images, which can take a while. */
const LOCK_WAIT_MS = 2 * 60_000;

const entrySchema = z.object({
  /** This is the id of the API key that built it, or OPERATOR. */
  owner: z.string(),
  /** An operator's image has its digest here, once it is on the host. */
  digest: z.string().optional(),
  bytes: z.number(),
  usedAt: z.number(),
  /** This has the time until which each worker may be using the image, by the worker's id. */
  leases: z.record(z.string(), z.number()),
});
export type LedgerEntry = z.infer<typeof entrySchema>;

const ledgerSchema = z.object({ version: z.literal(1), images: z.record(z.string(), entrySchema) });

/** The key is the id of an image's tree. For one that was unpacked from this host's Docker, it is the digest. */
export type Ledger = Map<string, LedgerEntry>;

/** What `change` has changed is written even if it throws, because it may have removed images by then. */
export function withLedger<T>(dataDir: string, change: (ledger: Ledger) => Promise<T>): Promise<T> {
  const path = ledgerPath(dataDir);
  return withFileLock(path, { waitMs: LOCK_WAIT_MS }, async () => {
    const ledger = await readLedger(dataDir);
    const before = serialize(ledger);
    try {
      return await change(ledger);
    } finally {
      if (serialize(ledger) !== before) await replaceFile(path, serialize(ledger));
    }
  });
}

export async function readLedger(dataDir: string): Promise<Ledger> {
  const text = await readIfPresent(ledgerPath(dataDir));
  try {
    return new Map(text === undefined ? [] : Object.entries(ledgerSchema.parse(JSON.parse(text)).images));
  } catch {
    throw new OperatorError(`${ledgerPath(dataDir)} is damaged, or from a later version of Fumehood. Delete it.`);
  }
}

function ledgerPath(dataDir: string): string {
  return join(dataDir, 'fetched-images.json');
}

function serialize(ledger: Ledger): string {
  return `${JSON.stringify({ version: 1, images: Object.fromEntries(ledger) }, null, 2)}\n`;
}
