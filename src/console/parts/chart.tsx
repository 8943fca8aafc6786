// A chart over time, with a legend that gives the values under the pointer, or else the latest.
import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { NO_VALUE } from '../format.js';
import { isDark } from '../shell/theme.js';
import { COLORS, type Tone } from './badge.js';

const HEIGHT = 176;
const MIN_SPAN_SECONDS = 60;
const DAY_SECONDS = 86_400;
const DAY_STEPS = [1, 2, 7, 14, 30, 60, 120].map((days) => days * DAY_SECONDS);
const WHOLE_STEPS = [1, 2, 5].flatMap((step) => Array.from({ length: 10 }, (_, power) => step * 10 ** power));
const BYTE_STEPS = Array.from({ length: 50 }, (_, power) => 2 ** power);
const STEPS_BY_UNIT = { whole: WHOLE_STEPS.toSorted((a, b) => a - b), bytes: BYTE_STEPS };

export interface Series {
  label: string;
  tone: Tone;
  values: (number | null)[];
}

export interface ChartProps {
  label: string;
  /** These are Unix seconds, in order. */
  times: number[];
  series: Series[];
  /** Bars are stacked. */
  shape: 'bars' | 'lines' | 'area' | 'steps';
  format(value: number): string;
  /** This keeps the axis to round values of that kind. */
  unit?: keyof typeof STEPS_BY_UNIT;
  /** Each point is a day in UTC. */
  isDaily?: boolean;
}

function formatTime(seconds: number, isDaily: boolean | undefined, withSeconds: boolean): string {
  const date = new Date(seconds * 1000);
  if (isDaily) return date.toLocaleDateString(undefined, { month: 'short', day: 'numeric', timeZone: 'UTC' });
  return date.toLocaleTimeString(undefined, { hourCycle: 'h23', timeStyle: withSeconds ? 'medium' : 'short' });
}

/** A stack is drawn from its top down, each bar over the foot of the one before. */
function toData({ times, series, shape }: ChartProps): uPlot.AlignedData {
  if (shape !== 'bars') return [times, ...series.map(({ values }) => values).reverse()];
  let totals = times.map(() => 0);
  const stacked = series.map(({ values }) => {
    totals = totals.map((total, index) => total + (values[index] ?? 0));
    return totals;
  });
  return [times, ...stacked.reverse()];
}

/** A value between two gaps has no line, so it needs a point. */
function findLonePoints(plot: uPlot, seriesIndex: number): number[] {
  return Array.from(plot.data[seriesIndex] ?? []).flatMap((value, at, all) =>
    value !== null && (all[at - 1] ?? all[at + 1] ?? null) === null ? at : [],
  );
}

function timeRangeOf({ data: [times] }: uPlot, margin: number): [number, number] {
  const last = times[times.length - 1] ?? 0;
  return [Math.min(times[0] ?? 0, last - MIN_SPAN_SECONDS) - margin, last + margin];
}

function toPlotSeries({ tone }: Series, shape: ChartProps['shape']): uPlot.Series {
  const color = COLORS[tone];
  if (shape === 'bars') {
    return { fill: color, width: 0, points: { show: false }, paths: uPlot.paths.bars?.({ size: [0.72, 36] }) };
  }
  const line: uPlot.Series = {
    stroke: color,
    width: 1.5,
    points: { show: false, size: 4, fill: color, filter: findLonePoints },
  };
  if (shape === 'steps') return { ...line, fill: `${color}22`, paths: uPlot.paths.stepped?.({ align: 1 }) };
  return shape === 'area' ? { ...line, fill: `${color}22` } : line;
}

function toOptions({ series, shape, format, unit, isDaily }: ChartProps, dark: boolean): Omit<uPlot.Options, 'width'> {
  const axis: uPlot.Axis = {
    stroke: dark ? '#a1a1aa' : '#71717a',
    font: '11px Inter, sans-serif',
    ticks: { show: false },
  };
  const emptyTop = unit === 'bytes' ? 1024 : 1;
  const margin = isDaily ? DAY_SECONDS / 2 : 5;
  return {
    height: HEIGHT,
    padding: [10, 16, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
    scales: {
      x: { time: !isDaily, range: (plot) => timeRangeOf(plot, margin) },
      y: { range: (_plot, _min, max) => [0, max > 0 ? max * 1.1 : emptyTop] },
    },
    axes: [
      {
        ...axis,
        size: 28,
        space: 72,
        grid: { show: false },
        ...(isDaily && { incrs: DAY_STEPS }),
        values: (_plot, ticks, _axis, _space, step) => ticks.map((tick) => formatTime(tick, isDaily, step < 60)),
      },
      {
        ...axis,
        size: 60,
        space: 36,
        grid: { stroke: dark ? '#27272a' : '#ececee', width: 1 },
        ...(unit && { incrs: STEPS_BY_UNIT[unit] }),
        values: (_plot, ticks) => ticks.map(format),
      },
    ],
    series: [{}, ...series.map((each) => toPlotSeries(each, shape)).reverse()],
  };
}

export function Chart(props: ChartProps): VNode {
  const { label, times, series, format, isDaily } = props;
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const [pointed, setPointed] = useState<number | undefined>(undefined);
  const dark = isDark.value;

  useEffect(() => {
    const element = holder.current;
    if (!element) return undefined;
    const hooks = { setCursor: [({ cursor }: uPlot) => setPointed(cursor.idx ?? undefined)] };
    const made = new uPlot({ ...toOptions(props, dark), width: element.clientWidth, hooks }, toData(props), element);
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    plot.current = made;
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, [dark, series.map((each) => each.label).join()]);

  useEffect(() => plot.current?.setData(toData(props)), [times, series]);

  const index = pointed ?? times.length - 1;
  const time = times[index];
  return (
    <figure class="chart" aria-label={label}>
      <div ref={holder} class="plot" />
      <figcaption>
        {series.map(({ label, tone, values }) => {
          const value = values[index] ?? null;
          return (
            <span key={label} class={`legend ${tone}`}>
              {label} <strong>{value === null ? NO_VALUE : format(value)}</strong>
            </span>
          );
        })}
        {pointed !== undefined && time !== undefined && (
          <span class="legend-time">{formatTime(time, isDaily, true)}</span>
        )}
      </figcaption>
    </figure>
  );
}
