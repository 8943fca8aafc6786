// The audit log. Each part of it is bounded by itself, so that nothing which a key can cause pushes out what an admin has done.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import {
  type AuditCategory,
  type AuditEntry,
  type AuditEvent,
  type AuditSettings,
  CATEGORY_BY_ACTION,
} from '../contract/admin/audit.js';
import { loadScript } from './lua-script.js';
import { type PageQuery, readPage, type ScoreRange, type TimeRange, toScoreRange } from './pages.js';

const MAX_DETAIL_CHARACTERS = 500;
/** Any key under an ask rule can add to "approval", so the answers are kept apart from it. */
const PARTS_BY_CATEGORY: Record<AuditCategory, string[]> = {
  administration: ['administration'],
  approval: ['approval', 'answer'],
  refusal: ['refusal'],
};
const ALL_PARTS = Object.values(PARTS_BY_CATEGORY).flat();

export interface AuditQuery extends PageQuery, TimeRange {
  category?: AuditCategory;
  keyName?: string;
}

const scripts = {
  append: loadScript<{ part: string; events: string[] }>('audit/append'),
  list: loadScript<PageQuery & ScoreRange & { parts: readonly string[]; keyName?: string }>('audit/list'),
  trim: loadScript<AuditSettings & { part: string }>('audit/trim'),
};

export function shortenDetail(text: string): string {
  const shortened = text.length > MAX_DETAIL_CHARACTERS ? `${text.slice(0, MAX_DETAIL_CHARACTERS)}…` : text;
  return shortened.toWellFormed();
}

/** Returns the event as a script takes it. */
export function toAuditJson(event: AuditEvent): string {
  return JSON.stringify({ ...event, detail: event.detail && shortenDetail(event.detail) });
}

export class AuditLog {
  constructor(private readonly redis: Redis) {}

  /** The events must all be of one category. Those of approvals are added by their own scripts. */
  async append(...events: AuditEvent[]): Promise<void> {
    const [first] = events;
    if (!first) return;
    await scripts.append(this.redis, { part: CATEGORY_BY_ACTION[first.action], events: events.map(toAuditJson) });
  }

  async list({ category, keyName, ...query }: AuditQuery): Promise<{ audit: AuditEntry[]; nextCursor: string | null }> {
    const filter = { parts: category ? PARTS_BY_CATEGORY[category] : ALL_PARTS, keyName, ...toScoreRange(query) };
    const { rows, nextCursor } = await readPage(z.string(), query, (page) =>
      scripts.list(this.redis, { ...filter, ...page }),
    );
    return { audit: rows.map(toEntry), nextCursor };
  }

  async trim(settings: AuditSettings): Promise<void> {
    for (const part of ALL_PARTS) await scripts.trim(this.redis, { ...settings, part });
  }
}

function toEntry(member: string): AuditEntry {
  const [id = '', json = ''] = member.split('\t');
  const event: AuditEvent = JSON.parse(json);
  return {
    id,
    at: new Date(Number(id) / 1000).toISOString(),
    category: CATEGORY_BY_ACTION[event.action],
    action: event.action,
    actor: event.actor ?? null,
    keyName: event.keyName ?? null,
    subject: event.subject ?? null,
    detail: event.detail ?? '',
    count: event.count ?? 1,
    address: event.address ?? null,
    requestId: event.requestId ?? null,
  };
}
