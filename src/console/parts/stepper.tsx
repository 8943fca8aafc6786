// Steps through what the page already holds, but is too much to draw at once.
import { ChevronFirst, ChevronLast, ChevronLeft, ChevronRight } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatCount } from '../format.js';
import { Button } from './button.js';

interface StepperProps {
  noun: string;
  index: number;
  count: number;
  onChange(index: number): void;
}

export function Stepper({ noun, index, count, onChange }: StepperProps): VNode | null {
  if (count <= 1) return null;
  const name = noun.toLowerCase();
  const isFirst = index === 0;
  const isLast = index === count - 1;
  return (
    <div class="stepper">
      <Button
        kind="quiet"
        icon={ChevronFirst}
        label={`First ${name}`}
        isDisabled={isFirst}
        onClick={() => onChange(0)}
      />
      <Button
        kind="quiet"
        icon={ChevronLeft}
        label={`Previous ${name}`}
        isDisabled={isFirst}
        onClick={() => onChange(index - 1)}
      />
      <span>
        {noun} {formatCount(index + 1)} of {formatCount(count)}
      </span>
      <Button
        kind="quiet"
        icon={ChevronRight}
        label={`Next ${name}`}
        isDisabled={isLast}
        onClick={() => onChange(index + 1)}
      />
      <Button
        kind="quiet"
        icon={ChevronLast}
        label={`Last ${name}`}
        isDisabled={isLast}
        onClick={() => onChange(count - 1)}
      />
    </div>
  );
}

/** Returns the items of the present page, and a footer that turns the pages. `firstShown` is an index among the items. */
export function usePageOf<T>(items: readonly T[], size: number, firstShown = 0): { shown: T[]; footer: VNode | null } {
  const [chosen, setChosen] = useState(Math.floor(Math.max(firstShown, 0) / size));
  const count = Math.ceil(items.length / size);
  const index = Math.max(0, Math.min(chosen, count - 1));
  const footer = (
    <footer class="pager">
      <Stepper noun="Page" index={index} count={count} onChange={setChosen} />
    </footer>
  );
  return { shown: items.slice(index * size, (index + 1) * size), footer: count > 1 ? footer : null };
}
