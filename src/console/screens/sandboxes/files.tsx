// Browses a sandbox's files. The URL's `path` is the folder, and `file` the name of the one that is open.
import { ArrowUp, Download, File as FileIcon, Folder, RefreshCw, Upload } from 'lucide-preact';
import type { VNode } from 'preact';
import type { EntryInfo } from '../../../core/contract/e2b/envd/filesystem-routes.js';
import { saveAs } from '../../bytes.js';
import type { SandboxAccess } from '../../calls/sandbox-access.js';
import { useResource } from '../../calls/use-resource.js';
import { formatBytes } from '../../format.js';
import { here, navigate, queryValue } from '../../navigation.js';
import { Button } from '../../parts/button.js';
import { Field, FormButton } from '../../parts/dialog.js';
import { FilePreview } from '../../parts/file-preview.js';
import { Empty, Loaded } from '../../parts/states.js';
import { usePageOf } from '../../parts/stepper.js';
import { type Column, Table } from '../../parts/table.js';
import { Text } from '../../parts/text.js';
import { Time } from '../../parts/time.js';

const MB = 1024 * 1024;
const MAX_PREVIEW_BYTES = 8 * MB;
const MAX_TRANSFER_BYTES = 256 * MB;
const TRANSFER_TIMEOUT_MS = 10 * 60_000;
const ROWS_PER_PAGE = 100;

function isFolder({ type }: EntryInfo): boolean {
  return type === 'FILE_TYPE_DIRECTORY';
}

function openFolder(path: string): void {
  navigate(here({ path, file: undefined }));
}

const COLUMNS: Column<EntryInfo>[] = [
  {
    header: 'Name',
    class: 'wide',
    cell: (entry) => (
      <span class="file-name">
        {isFolder(entry) ? <Folder /> : <FileIcon />}
        <Text value={entry.symlinkTarget ? `${entry.name} → ${entry.symlinkTarget}` : entry.name} maxLength={300} />
      </span>
    ),
  },
  { header: 'Size', class: 'number muted', cell: (entry) => !isFolder(entry) && formatBytes(Number(entry.size)) },
  { header: 'Changed', class: 'number muted minor', cell: ({ modifiedTime }) => <Time at={modifiedTime} /> },
];

function OpenFile({ access, entry: { path, size, permissions } }: { access: SandboxAccess; entry: EntryInfo }): VNode {
  const content = useResource([path], async (signal) =>
    Number(size) > MAX_PREVIEW_BYTES ? null : access.read(path, MAX_PREVIEW_BYTES, signal),
  );
  const download = async (): Promise<void> =>
    saveAs(path, await access.read(path, MAX_TRANSFER_BYTES, AbortSignal.timeout(TRANSFER_TIMEOUT_MS)));
  return (
    <section class="card" aria-label="The open file">
      <header>
        <h2 class="mono grow">
          <Text value={path} />
        </h2>
        <span class="muted mono">{permissions}</span>
        <Button kind="quiet" icon={Download} label="Download the file" onClick={download} />
      </header>
      <div class="card-body stack">
        <Loaded resource={content}>
          {(bytes) =>
            bytes ? (
              <FilePreview path={path} bytes={bytes} />
            ) : (
              <Empty title={`This file is over ${formatBytes(MAX_PREVIEW_BYTES)}`}>
                Download it to see what it holds.
              </Empty>
            )
          }
        </Loaded>
      </div>
    </section>
  );
}

function Listing({ access, entries }: { access: SandboxAccess; entries: EntryInfo[] }): VNode {
  const chosen = entries.find((entry) => entry.name === queryValue('file') && !isFolder(entry));
  const { shown, footer } = usePageOf(entries, ROWS_PER_PAGE, chosen && entries.indexOf(chosen));
  return (
    <div class={chosen && 'master-detail'}>
      <div class="card">
        {entries.length > 0 ? (
          <Table
            columns={COLUMNS}
            rows={shown}
            keyOf={({ path }) => path}
            linkOf={(entry) => here(isFolder(entry) ? { path: entry.path, file: undefined } : { file: entry.name })}
            isCurrent={(entry) => entry === chosen}
          />
        ) : (
          <Empty title="This folder is empty">Upload a file, or make one in the terminal.</Empty>
        )}
        {footer}
      </div>
      {chosen && <OpenFile key={`${chosen.path} ${chosen.modifiedTime}`} access={access} entry={chosen} />}
    </div>
  );
}

function UploadButton({ access, folder, onDone }: { access: SandboxAccess; folder: string; onDone(): void }): VNode {
  const upload = async (file: FormDataEntryValue | null): Promise<void> => {
    if (!(file instanceof File)) return;
    if (file.size > MAX_TRANSFER_BYTES)
      throw new Error(`The file is over ${formatBytes(MAX_TRANSFER_BYTES)}. Send it with E2B's SDK.`);
    await access.write(`${folder}/${file.name}`, file, AbortSignal.timeout(TRANSFER_TIMEOUT_MS));
    onDone();
  };
  return (
    <FormButton
      button={{ icon: Upload, children: 'Upload' }}
      title="Upload to this folder"
      submitLabel="Upload it"
      onSubmit={(_field, form) => upload(form.get('file'))}
    >
      <Field label="File" help="It replaces any file of the same name.">
        <input type="file" name="file" required />
      </Field>
    </FormButton>
  );
}

export function Files({ access }: { access: SandboxAccess }): VNode {
  const asked = queryValue('path') ?? '';
  const listing = useResource([asked], async (signal) => {
    const [{ path }, entries] = await Promise.all([access.stat(asked, signal), access.list(asked, signal)]);
    return { path, entries: entries.toSorted((a, b) => Number(isFolder(b)) - Number(isFolder(a))) };
  });
  const folder = listing.data?.path ?? asked;
  const goToTyped = (event: SubmitEvent): void => {
    event.preventDefault();
    if (event.currentTarget instanceof HTMLFormElement)
      openFolder(String(new FormData(event.currentTarget).get('path')));
  };
  return (
    <>
      <div class="filters unwrapped">
        <Button
          icon={ArrowUp}
          label="The folder above"
          isDisabled={folder === '/'}
          onClick={() => openFolder(folder.replace(/\/?[^/]*$/, '') || '/')}
        />
        <form class="grow" onSubmit={goToTyped}>
          <input
            key={folder}
            type="text"
            name="path"
            class="mono exact path"
            aria-label="Folder"
            defaultValue={folder}
            autocomplete="off"
          />
        </form>
        {listing.data && <UploadButton access={access} folder={folder} onDone={listing.reload} />}
        <Button icon={RefreshCw} label="Refresh" onClick={listing.reload} />
      </div>
      <Loaded resource={listing}>
        {({ path, entries }) => <Listing key={path} access={access} entries={entries} />}
      </Loaded>
    </>
  );
}
