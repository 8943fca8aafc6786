// The audit log. Each category is bounded by itself, so that no flood of refusals pushes out what an admin has done.
import type { Redis } from 'ioredis';
import { z } from 'zod';
import {
  type AuditCategory,
  type AuditEntry,
  type AuditEvent,
  type AuditSettings,
  auditCategorySchema,
  CATEGORY_BY_ACTION,
} from '../contract/admin/audit.js';
import { loadScript } from './lua-script.js';
import { type PageQuery, readPage, type ScoreRange, type TimeRange, toScoreRange } from './pages.js';

const MAX_DETAIL_CHARACTERS = 500;

export interface AuditQuery extends PageQuery, TimeRange {
  category?: AuditCategory;
  keyName?: string;
}

const scripts = {
  append: loadScript<{ category: AuditCategory; events: string[] }>('audit/append'),
  list: loadScript<PageQuery & ScoreRange & { categories: readonly string[]; keyName?: string }>('audit/list'),
  trim: loadScript<AuditSettings & { category: AuditCategory }>('audit/trim'),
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

  /** The events must all be of one category. */
  async append(...events: AuditEvent[]): Promise<void> {
    const [first] = events;
    if (!first) return;
    await scripts.append(this.redis, { category: CATEGORY_BY_ACTION[first.action], events: events.map(toAuditJson) });
  }

  async list({ category, keyName, ...query }: AuditQuery): Promise<{ audit: AuditEntry[]; nextCursor: string | null }> {
    const filter = { categories: category ? [category] : auditCategorySchema.options, keyName, ...toScoreRange(query) };
    const { rows, nextCursor } = await readPage(z.string(), query, (page) =>
      scripts.list(this.redis, { ...filter, ...page }),
    );
    return { audit: rows.map(toEntry), nextCursor };
  }

  async trim(settings: AuditSettings): Promise<void> {
    for (const category of auditCategorySchema.options) await scripts.trim(this.redis, { ...settings, category });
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
