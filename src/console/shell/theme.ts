// The theme follows the system's until the user chooses one.
import { computed, effect, signal } from '@preact/signals';
import { recall, remember } from '../remembered.js';

const THEME_ITEM = 'fumehood-theme';

const systemQuery = matchMedia('(prefers-color-scheme: dark)');
const isSystemDark = signal(systemQuery.matches);
const chosen = signal(recall(THEME_ITEM));

export const isDark = computed(() => (chosen.value ? chosen.value === 'dark' : isSystemDark.value));

systemQuery.addEventListener('change', ({ matches }) => {
  isSystemDark.value = matches;
});

effect(() => {
  document.documentElement.style.colorScheme = isDark.value ? 'dark' : 'light';
});

/** Switching back to the system's theme forgets the choice. */
export function switchTheme(): void {
  const next = isDark.value ? 'light' : 'dark';
  chosen.value = (next === 'dark') === isSystemDark.value ? undefined : next;
  remember(THEME_ITEM, chosen.value);
}
