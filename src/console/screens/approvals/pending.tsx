// The requests that wait for an answer. What is shown keeps its place and its words until the reader asks for the
// latest, so a click can never land on a request that has slid under the pointer.
import { RefreshCw } from 'lucide-preact';
import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Approval } from '../../../core/contract/approval.js';
import { collectPages, getPage, type ListPage, scopedPath } from '../../calls/call.js';
import { useResource } from '../../calls/use-resource.js';
import { Button } from '../../parts/button.js';
import { KeyFilter } from '../../parts/filters.js';
import { Empty, Loaded } from '../../parts/states.js';
import { ApprovalCard } from './approval-card.js';
import { findApprovals, LARGEST_PAGE } from './find-approvals.js';

const REFRESH_MS = 2000;
/** This is several times what one key may have waiting, so that it can't push the others' requests off the list. */
const MAX_SHOWN = 600;

/** Takes only the answer from `latest`. A closed approval has lost its variables, and its card would shrink. */
function withAnswer(shown: Approval, latest: Approval | undefined): Approval {
  if (!latest || shown.status !== 'pending') return shown;
  const { status, closedAt, answeredBy, reason } = latest;
  return { ...shown, status, closedAt, answeredBy, reason };
}

export function Pending({ keyName }: { keyName: string | undefined }): VNode {
  const [shown, setShown] = useState<readonly Approval[]>([]);
  const shownNow = useRef(shown);
  shownNow.current = shown;
  const noteAnswers = (latest: readonly Approval[]): void =>
    setShown((old) =>
      old.map((each) =>
        withAnswer(
          each,
          latest.find(({ id }) => id === each.id),
        ),
      ),
    );

  const load = async (signal: AbortSignal): Promise<ListPage<Approval>> => {
    const query = { status: 'pending', keyName, limit: LARGEST_PAGE };
    const page = await collectPages(
      (cursor) => getPage<Approval>(scopedPath('approvals'), 'approvals', { query: { ...query, cursor }, signal }),
      { wanted: MAX_SHOWN },
    );
    const unlisted = shownNow.current.filter(
      ({ id, status }) => status === 'pending' && !page.items.some((each) => each.id === id),
    );
    const unlistedIds = unlisted.map(({ id }) => id);
    const found = await findApprovals(unlistedIds, signal);
    // An approval is erased with its key, and nobody waits for it then.
    noteAnswers(unlisted.map((each) => found.find(({ id }) => id === each.id) ?? { ...each, status: 'withdrawn' }));
    setShown((old) => (old.length === 0 ? page.items.toReversed() : old));
    return page;
  };
  const pending = useResource([keyName], load, { refreshMs: REFRESH_MS });

  const waiting = pending.data?.items ?? [];
  const newCount = waiting.filter(({ id }) => !shown.some((each) => each.id === id)).length;
  const showLatest = (): void => {
    const answered = shown.filter(({ status }) => status !== 'pending');
    setShown(waiting.filter(({ id }) => !answered.some((each) => each.id === id)).toReversed());
    pending.reload();
  };
  return (
    <>
      <div class="filters unwrapped">
        <KeyFilter />
        <span class="grow" />
        <span aria-live="polite">
          <Button kind={newCount > 0 ? 'primary' : 'plain'} icon={RefreshCw} onClick={showLatest}>
            {newCount > 0 ? `Show ${newCount} new` : 'Clear the answered'}
          </Button>
        </span>
      </div>
      <Loaded resource={pending}>
        {({ nextCursor }) => (
          <>
            {shown.map((approval) => (
              <ApprovalCard key={approval.id} approval={approval} onAnswer={(answered) => noteAnswers([answered])} />
            ))}
            {nextCursor && (
              <p class="muted">Over {MAX_SHOWN} are waiting. Answer some, or choose a key, to see the older ones.</p>
            )}
            {shown.length === 0 && (
              <div class="card">
                <Empty title="Nothing is waiting">
                  A command or a host waits here when it matches <code>commands.ask</code> or <code>hosts.ask</code> in
                  its key's policy.
                </Empty>
              </div>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
