import { expect } from 'vitest';
import { type Client, problemOf } from '../../support/client.js';
import { startRig } from '../rig.js';

export function send(client: Client, method: string, path: string, body?: object, headers = {}) {
  return client.fetch(path, { method, body: body && JSON.stringify(body), headers });
}

export async function replyOf(response: Response | Promise<Response>, status = 200) {
  const text = await (await response).text();
  expect((await response).status, text).toBe(status);
  return text && JSON.parse(text);
}

export async function refusalOf(response: Promise<Response>, status: number) {
  return problemOf(await response, status);
}

/** The rig has an admin key named "boss" beside its default key. */
export async function startAdminRig(options: Parameters<typeof startRig>[0] = {}) {
  const rig = await startRig(options);
  const admin = await rig.newKey('boss', { admin: true });
  const audit = async (query = '') => (await admin.json(`/v1/admin/audit?${query}`)).audit;
  return { ...rig, admin, audit };
}
