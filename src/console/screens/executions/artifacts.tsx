// The files that an execution brought back.
import { Download } from 'lucide-preact';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { Artifact, Execution } from '../../../core/contract/execution.js';
import { fromBase64, saveAs } from '../../bytes.js';
import { formatBytes, toLabel } from '../../format.js';
import { here, queryValue } from '../../navigation.js';
import { Button } from '../../parts/button.js';
import { FilePreview } from '../../parts/file-preview.js';
import { Empty, Notice } from '../../parts/states.js';
import { usePageOf } from '../../parts/stepper.js';
import { type Column, Table } from '../../parts/table.js';
import { Text } from '../../parts/text.js';

const ROWS_PER_PAGE = 25;

const COLUMNS: Column<Artifact>[] = [
  { header: 'File', class: 'wide mono', cell: ({ path }) => <Text value={path} maxLength={200} /> },
  { header: 'Size', class: 'number muted', cell: ({ sizeBytes }) => formatBytes(sizeBytes) },
];

export function ArtifactCard({ artifact: { path, content } }: { artifact: Artifact }): VNode {
  const bytes = useMemo(() => fromBase64(content), [content]);
  return (
    <section class="card">
      <header>
        <h2 class="mono">
          <Text value={path} />
        </h2>
        <Button kind="quiet" icon={Download} label="Download the file" onClick={() => saveAs(path, bytes)} />
      </header>
      <div class="card-body stack">
        <FilePreview path={path} bytes={bytes} />
      </div>
    </section>
  );
}

export function Artifacts({ execution }: { execution: Execution }): VNode {
  const artifacts = execution.artifacts ?? [];
  const skipped = execution.artifactsSkipped ?? [];
  const chosenIndex = artifacts.findIndex(({ path }) => path === queryValue('file'));
  const chosen = artifacts[Math.max(chosenIndex, 0)];
  const { shown, footer } = usePageOf(artifacts, ROWS_PER_PAGE, chosenIndex);
  return (
    <>
      {skipped.length > 0 && (
        <Notice tone="amber">
          <details>
            <summary>Some files were left out</summary>
            {skipped.map(({ path, reason }) => (
              <div key={path}>
                {toLabel(reason)}: <Text value={path} maxLength={200} />
              </div>
            ))}
          </details>
        </Notice>
      )}
      {chosen ? (
        <div class="master-detail">
          <div class="card">
            <Table
              columns={COLUMNS}
              rows={shown}
              keyOf={({ path }) => path}
              linkOf={({ path }) => here({ file: path })}
              isCurrent={(artifact) => artifact === chosen}
            />
            {footer}
          </div>
          <ArtifactCard key={chosen.path} artifact={chosen} />
        </div>
      ) : (
        <Empty title="No files">
          A request names the files to bring back, as in <code>"artifacts": ["*.png"]</code>.
        </Empty>
      )}
    </>
  );
}
