import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

const ATTRIBUTES = {
  date: { type: 'date', min: '2000-01-01', max: '9999-12-31' },
  'datetime-local': { type: 'datetime-local', min: '2000-01-01T00:00', max: '9999-12-31T23:59' },
} as const;

interface DateFilterProps {
  label: string;
  type: keyof typeof ATTRIBUTES;
  value: string;
  onChange(value: string): void;
}

/** A date that is half typed, such as one in the year 20, is neither reported nor overwritten. */
export function DateFilter({ label, type, value, onChange }: DateFilterProps): VNode {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (input.current && input.current.value !== value) input.current.value = value;
  }, [value]);
  const report = (): void => {
    if (input.current?.validity.valid) onChange(input.current.value);
  };
  return (
    <label class="inline-field">
      {label}
      <input ref={input} {...ATTRIBUTES[type]} onChange={report} />
    </label>
  );
}
