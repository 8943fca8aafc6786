// Moves trees of files between a container and storage, as streams. The guest may have been taken over, so what it sends
// is bounded, and its blocks can point to no content but its own.
import type { Readable, Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { SandboxError } from '../../core/contract/sandbox.js';
import { freeBuffer } from '../../core/system/free-buffer.js';
import type { TreeDraft } from '../../core/trees/draft.js';
import { DamagedTreeError } from '../../core/trees/errors.js';
import type { TreeReader } from '../../core/trees/reader.js';
import {
  contentOf,
  HASH_BYTES,
  parseBlockLocation,
  payloadOf,
  RecordParser,
  RecordType,
  type TreeRecord,
  typeOf,
  withoutContent,
} from '../../core/trees/records.js';
import type { GuestClient } from '../guest-client/guest.js';
import {
  EXPORT_FLAGS,
  type TreeExportRequest,
  type TreeImportRequest,
  type TreeScope,
} from '../guest-client/tree-export.js';

const TRANSFER_TIMEOUT_MS = 10 * 60_000;
/** This bounds the records of one export, apart from their content. */
const MAX_INDEX_BYTES = 256 * 1024 * 1024;
const EXPORTED_TYPES: readonly number[] = [RecordType.entry, RecordType.xattr, RecordType.block, RecordType.identity];

/** These are the guest's hashes of a tree. The shallow one leaves out content and xattrs. */
export interface TreeSummary {
  shallow: string;
  deep: string;
}

export interface Export extends TreeScope {
  flags: number;
  draft: TreeDraft;
  /** The export fails with this error once it has sent more new content than `maxBytes`. */
  limit: { maxBytes: number; error(): Error };
  /** This gets each record but the summary, and must copy what it keeps. A block's content has gone into the draft. */
  onRecord(record: TreeRecord): void;
}

export function exportTree(guest: GuestClient, { draft, limit, onRecord, ...request }: Export): Promise<TreeSummary> {
  const maxNewBytes = draft.newBytes + limit.maxBytes;
  const storeContent = (record: TreeRecord): TreeRecord => {
    const announced = parseBlockLocation(record);
    const content = contentOf(record);
    if (content.length > 0) {
      const { pack, packOffset, length } = draft.addContent(content);
      if (pack !== announced.pack || packOffset !== announced.packOffset || length !== announced.length) {
        throw new DamagedTreeError('a block is not where it was announced');
      }
      if (draft.newBytes > maxNewBytes) throw limit.error();
    }
    draft.checkUsable(announced);
    return withoutContent(record);
  };
  const take = (record: TreeRecord): void =>
    onRecord(typeOf(record) === RecordType.block ? storeContent(record) : record);
  return readExport(guest, { ...request, packs: draft.beginPack() }, take, () => draft.keepPace());
}

/** Has the guest hash the tree, and send nothing of it. A shallow summary opens no file. */
export function summarizeTree(
  guest: GuestClient,
  scope: TreeScope,
  depth: keyof TreeSummary,
  isHeld: boolean = false,
): Promise<string> {
  const flags =
    EXPORT_FLAGS.summaryOnly | (depth === 'shallow' ? EXPORT_FLAGS.shallow : 0) | (isHeld ? EXPORT_FLAGS.held : 0);
  const refuse = (): never => {
    throw new DamagedTreeError('a record is out of place');
  };
  return readExport(guest, { ...scope, flags }, refuse, async () => {}).then((summary) => summary[depth]);
}

async function readExport(
  guest: GuestClient,
  request: TreeExportRequest,
  onRecord: (record: TreeRecord) => void,
  keepPace: () => Promise<void>,
): Promise<TreeSummary> {
  const stream = guest.exportTree(request);
  const parser = new RecordParser();
  let summary: TreeSummary | undefined;
  let indexBytes = 0;
  await withTransferTimeout(stream, async () => {
    for await (const chunk of freeingEach(stream)) {
      for (const record of parser.push(chunk)) {
        const type = typeOf(record);
        indexBytes += record.length - (type === RecordType.block ? contentOf(record).length : 0);
        if (indexBytes > MAX_INDEX_BYTES) throw new SandboxError('no_space', 'There are too many files to save.');
        if (!summary && type === RecordType.summary) summary = parseSummary(record);
        else if (!summary && EXPORTED_TYPES.includes(type)) onRecord(record);
        else throw new DamagedTreeError('a record is out of place');
      }
      await keepPace();
    }
  });
  parser.end();
  if (!summary) throw new DamagedTreeError('their list has no end');
  return summary;
}

/** A chunk is valid until the next is asked for. Several can be parts of one read from the guest, which they share. */
async function* freeingEach(chunks: AsyncIterable<Buffer<ArrayBuffer>>): AsyncGenerator<Buffer> {
  let previous: ArrayBuffer | undefined;
  for await (const chunk of chunks) {
    if (previous && previous !== chunk.buffer) freeBuffer(previous);
    previous = chunk.buffer;
    yield chunk;
  }
}

function parseSummary(record: TreeRecord): TreeSummary {
  const hashes = payloadOf(record);
  if (hashes.length !== 2 * HASH_BYTES) throw new DamagedTreeError('a summary is malformed');
  return { shallow: hashes.toString('hex', 0, HASH_BYTES), deep: hashes.toString('hex', HASH_BYTES) };
}

/** The guest checks each block against its hash, and fails with EBADMSG if one differs. */
export function importTree(
  guest: GuestClient,
  reader: TreeReader,
  request: TreeImportRequest,
  lists: AsyncIterable<TreeRecord[]> | Iterable<TreeRecord[]>,
): Promise<void> {
  const sink = guest.importTree(request);
  return withTransferTimeout(sink, async () => {
    try {
      // Each write must be done before the next batch is asked for, which `pipeline` does not promise.
      for await (const batch of reader.withContent(lists)) {
        await new Promise<void>((resolve, reject) =>
          sink.write(batch, (error) => (error ? reject(sink.errored ?? error) : resolve())),
        );
      }
      await finished(sink.end());
    } finally {
      sink.destroy();
    }
  });
}

async function withTransferTimeout(stream: Readable | Writable, transfer: () => Promise<void>): Promise<void> {
  const timer = setTimeout(() => {
    const minutes = TRANSFER_TIMEOUT_MS / 60_000;
    stream.destroy(new SandboxError('timed_out', `The files could not be transferred in ${minutes} minutes.`));
  }, TRANSFER_TIMEOUT_MS);
  await transfer().finally(() => clearTimeout(timer));
}
