// Writes numbers, sizes and durations for people.

export const NO_VALUE = '–';
const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];

export function formatCount(count: number): string {
  return count.toLocaleString('en-US', { maximumFractionDigits: Math.abs(count) < 100 ? 2 : 0 });
}

function threeDigits(value: number): string {
  return value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
}

export function formatBytes(bytes: number | null | undefined): string {
  if (bytes === null || bytes === undefined) return NO_VALUE;
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), BYTE_UNITS.length - 1);
  return `${threeDigits(bytes / 1024 ** power)} ${BYTE_UNITS[power]}`;
}

export function formatMb(mb: number | null | undefined): string {
  return formatBytes(mb === null || mb === undefined ? mb : mb * 1024 * 1024);
}

export function formatMs(ms: number | null | undefined): string {
  if (ms === null || ms === undefined) return NO_VALUE;
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${threeDigits(ms / 1000)} s`;
  return ms < 7_200_000 ? `${threeDigits(ms / 60_000)} min` : `${threeDigits(ms / 3_600_000)} h`;
}

/** `ms` is negative for a time in the past. */
export function formatFromNow(ms: number): string {
  const seconds = Math.round(Math.abs(ms) / 1000);
  if (seconds < 2) return 'now';
  let span = `${Math.round(seconds / 86_400)} days`;
  if (seconds < 60) span = `${seconds} s`;
  else if (seconds < 90 * 60) span = `${Math.round(seconds / 60)} min`;
  else if (seconds < 48 * 3600) span = `${Math.round(seconds / 3600)} h`;
  return ms < 0 ? `${span} ago` : `in ${span}`;
}

/** Turns a name such as wrong_output into "Wrong output". */
export function toLabel(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll('_', ' ');
}

export function sumOf(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0);
}
