// The frame around every screen: navigation, the theme and signing out.
import {
  BookOpen,
  Box,
  ChartColumn,
  Gauge,
  Globe,
  KeyRound,
  Layers,
  LogOut,
  type LucideIcon,
  Menu,
  Moon,
  Package,
  Play,
  ScrollText,
  ShieldCheck,
  SquareCode,
  Sun,
} from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { SessionInfo } from '../../core/contract/console.js';
import { getPage, scopedPath } from '../calls/call.js';
import { signOut } from '../calls/session.js';
import { useResource } from '../calls/use-resource.js';
import { currentUrl, Link, pathParts } from '../navigation.js';
import { Button } from '../parts/button.js';
import { Brand } from './brand.js';
import { isDark, switchTheme } from './theme.js';

const MAX_COUNTED_APPROVALS = 9;
const COUNT_REFRESH_MS = 5000;

type Entry = [section: string, label: string, icon: LucideIcon];

const GROUPS: { heading?: string; isForAdmins?: boolean; entries: Entry[] }[] = [
  {
    entries: [
      ['', 'Overview', Gauge],
      ['playground', 'Playground', Play],
    ],
  },
  {
    heading: 'Work',
    entries: [
      ['executions', 'Executions', SquareCode],
      ['batches', 'Batches', Layers],
      ['sandboxes', 'Sandboxes', Box],
      ['templates', 'Templates', Package],
    ],
  },
  {
    heading: 'Oversight',
    entries: [
      ['approvals', 'Approvals', ShieldCheck],
      ['network', 'Network', Globe],
      ['usage', 'Usage', ChartColumn],
    ],
  },
  {
    heading: 'Admin',
    isForAdmins: true,
    entries: [
      ['keys', 'Keys', KeyRound],
      ['audit', 'Audit log', ScrollText],
    ],
  },
];

function PendingCount(): VNode | null {
  const query = { status: 'pending', limit: MAX_COUNTED_APPROVALS };
  const { data } = useResource([], (signal) => getPage(scopedPath('approvals'), 'approvals', { query, signal }), {
    refreshMs: COUNT_REFRESH_MS,
  });
  if (!data?.items.length) return null;
  return (
    <span class="nav-count">
      {data.items.length}
      {data.nextCursor && '+'}
      <span class="visually-hidden"> waiting</span>
    </span>
  );
}

function Navigation({ isAdmin }: { isAdmin: boolean }): VNode {
  const [current = ''] = pathParts();
  return (
    <nav aria-label="Screens">
      {GROUPS.filter(({ isForAdmins }) => isAdmin || !isForAdmins).map(({ heading, entries }) => (
        <div key={heading} class="nav-group">
          {heading && <div class="nav-heading">{heading}</div>}
          {entries.map(([section, label, Icon]) => (
            <Link key={section} to={`/${section}`} class="nav-link" isCurrent={section === current}>
              <Icon />
              {label}
              {section === 'approvals' && <PendingCount />}
            </Link>
          ))}
        </div>
      ))}
    </nav>
  );
}

export function Layout({ session, children }: { session: SessionInfo; children: ComponentChildren }): VNode {
  const [isMenuOpen, setMenuOpen] = useState(false);
  const main = useRef<HTMLElement>(null);
  const { pathname } = currentUrl.value;
  const shownPath = useRef(pathname);

  // A new screen starts at its top and takes the focus, as a new page would.
  useEffect(() => {
    if (shownPath.current === pathname) return;
    shownPath.current = pathname;
    setMenuOpen(false);
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [pathname]);

  return (
    <div class="layout">
      <button type="button" class="button skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <aside class={isMenuOpen ? 'sidebar open' : 'sidebar'}>
        <div class="sidebar-top">
          <Brand />
          <button
            type="button"
            class="button quiet icon menu"
            aria-label="Menu"
            aria-expanded={isMenuOpen}
            onClick={() => setMenuOpen(!isMenuOpen)}
          >
            <Menu />
          </button>
        </div>
        <Navigation isAdmin={session.isAdmin} />
        <div class="sidebar-bottom">
          <a class="nav-link" href="/docs" target="_blank" rel="noreferrer">
            <BookOpen />
            API reference
          </a>
          <div class="account">
            <div class="account-name">
              <strong title={session.keyName}>{session.keyName}</strong>
              <span class="muted">{session.isAdmin ? 'Admin key' : 'Ordinary key'}</span>
            </div>
            <Button
              kind="quiet"
              icon={isDark.value ? Sun : Moon}
              label={isDark.value ? 'Use the light theme' : 'Use the dark theme'}
              onClick={switchTheme}
            />
            <Button kind="quiet" icon={LogOut} label="Sign out" onClick={signOut} />
          </div>
        </div>
      </aside>
      <main ref={main} tabIndex={-1}>
        {children}
      </main>
    </div>
  );
}
