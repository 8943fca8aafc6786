import type { VNode } from 'preact';
import { NO_VALUE } from '../format.js';
import { Link } from '../navigation.js';
import { Text } from './text.js';

const MAX_PAIRS_IN_ROW = 2;
const MAX_LENGTH_IN_ROW = 32;

type Pairs = Readonly<Record<string, string>>;

/** This is for a table's row, so it shows only the start. */
export function BriefMetadata({ pairs }: { pairs: Pairs }): VNode {
  const entries = Object.entries(pairs);
  if (entries.length === 0) return <span class="muted">{NO_VALUE}</span>;
  return (
    <span class="chips brief">
      {entries.slice(0, MAX_PAIRS_IN_ROW).map(([name, value]) => (
        <span key={name} class="chip">
          <Text value={`${name}=${value}`} maxLength={MAX_LENGTH_IN_ROW} />
        </span>
      ))}
      {entries.length > MAX_PAIRS_IN_ROW && <span class="muted">+{entries.length - MAX_PAIRS_IN_ROW}</span>}
    </span>
  );
}

export function Metadata({ pairs, linkOf }: { pairs: Pairs; linkOf?(name: string, value: string): string }): VNode {
  const entries = Object.entries(pairs);
  if (entries.length === 0) return <span class="muted">None</span>;
  return (
    <span class="chips">
      {entries.map(([name, value]) => {
        const text = <Text value={`${name}=${value}`} />;
        return (
          <span key={name} class="chip">
            {linkOf ? <Link to={linkOf(name, value)}>{text}</Link> : text}
          </span>
        );
      })}
    </span>
  );
}
