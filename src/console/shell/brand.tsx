import { FlaskConical } from 'lucide-preact';
import type { VNode } from 'preact';

export function Brand(): VNode {
  return (
    <span class="brand">
      <span class="brand-mark">
        <FlaskConical />
      </span>
      Fumehood
    </span>
  );
}
