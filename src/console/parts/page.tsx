// The parts that every screen is laid out with.
import { ChevronLeft } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { here, Link, type Query } from '../navigation.js';

interface PageProps {
  title: string;
  /** This is shown in place of the title. */
  heading?: ComponentChildren;
  about?: ComponentChildren;
  parent?: { to: string; label: string };
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, heading, about, parent, actions, children }: PageProps): VNode {
  useEffect(() => {
    document.title = `${title} · Fumehood`;
  }, [title]);
  return (
    <div class="page stack">
      <header class="page-header">
        <div class="grow">
          {parent && (
            <Link to={parent.to} class="parent-link">
              <ChevronLeft />
              {parent.label}
            </Link>
          )}
          <h1>{heading ?? title}</h1>
          {about && <div class="muted">{about}</div>}
        </div>
        {actions && <div class="row">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

interface CardProps {
  title?: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, aside, children }: CardProps): VNode {
  return (
    <section class="card" aria-label={title}>
      {title && (
        <header>
          <h2>{title}</h2>
          {aside}
        </header>
      )}
      {children}
    </section>
  );
}

export function Stat({
  label,
  value,
  note,
}: {
  label: string;
  value: ComponentChildren;
  note?: ComponentChildren;
}): VNode {
  return (
    <section class="stat" aria-label={label}>
      <span class="muted">{label}</span>
      <strong>{value}</strong>
      {note && <small class="muted">{note}</small>}
    </section>
  );
}

/** A fact whose value is null or undefined is left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  const known = Object.entries(facts).filter(([, value]) => value !== null && value !== undefined);
  return (
    <dl class="facts">
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export interface Tab {
  name: string;
  label: string;
  count?: number | undefined;
}

interface TabsProps {
  tabs: readonly Tab[];
  current: string;
  /** This names the query parameter that holds the tab. */
  parameter?: string;
  /** These parameters belong to one tab, and are dropped with it. */
  drop?: Query;
}

export function Tabs({ tabs, current, parameter = 'tab', drop = { cursor: undefined } }: TabsProps): VNode {
  return (
    <nav class="tabs" aria-label={`${parameter}s`}>
      {tabs.map(({ name, label, count }) => (
        <Link key={name} to={here({ ...drop, [parameter]: name })} isCurrent={name === current}>
          {label}
          {count !== undefined && <span class="count">{count}</span>}
        </Link>
      ))}
    </nav>
  );
}
