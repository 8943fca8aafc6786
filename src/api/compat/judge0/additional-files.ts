// Unpacks the zip archive of a submission's `additional_files`, in memory and within bounds.
import { on } from 'node:events';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { type Entry, fromBuffer, type Options, type ZipFile } from 'yauzl';
import { Problem } from '../../../core/contract/problems.js';
import { type ExecutionRequest, MAX_FILES } from '../../../core/contract/request.js';
import { messageOf } from '../../../core/system/errors.js';

export const MAX_EXTRACT_KB = 10_240;

const FILE_TYPE_BITS = 0o170000;
const LINK_TYPE = 0o120000;
const EXECUTABLE_BITS = 0o111;

type Files = NonNullable<ExecutionRequest['files']>;

export async function unpackAdditionalFiles(archive: Buffer): Promise<Files> {
  try {
    return await readFiles(await promisify<Buffer, Options, ZipFile>(fromBuffer)(archive, { lazyEntries: true }));
  } catch (error) {
    const reason = messageOf(error).slice(0, 200).toWellFormed();
    throw new Problem(
      'invalid_request',
      `additional_files: must be a zip archive of plain files, in base64. ${reason}`,
    );
  }
}

/** The library fails an entry as soon as it gives more bytes than it declares, so the declared sizes bound the memory. */
async function readFiles(zip: ZipFile): Promise<Files> {
  if (zip.entryCount > MAX_FILES) throw new Error(`It has over ${MAX_FILES} entries.`);
  const entries = on(zip, 'entry');
  const files: Files = [];
  let bytes = 0;
  for (let index = 0; index < zip.entryCount; index++) {
    zip.readEntry();
    const [entry]: [Entry] = (await entries.next()).value;
    const mode = entry.externalFileAttributes >>> 16;
    bytes += entry.uncompressedSize;
    if (bytes > MAX_EXTRACT_KB * 1024) throw new Error(`It has over ${MAX_EXTRACT_KB} KB.`);
    if ((mode & FILE_TYPE_BITS) === LINK_TYPE) throw new Error('It has a symbolic link.');
    if (entry.fileName.endsWith('/')) continue;
    const content = await buffer(await promisify<Entry, NodeJS.ReadableStream>(zip.openReadStream).call(zip, entry));
    files.push({
      path: entry.fileName,
      content: content.toString('base64'),
      encoding: 'base64',
      executable: (mode & EXECUTABLE_BITS) !== 0,
    });
  }
  return files;
}
