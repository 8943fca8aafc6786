import type { HttpConnection } from './connection.js';
import { FumehoodError } from './errors.js';
import { parseJson, readText } from './read-body.js';

const PAGE_SIZE = 1000;
const MAX_PAGES = 1000;

/** Returns all the items of one of E2B's lists, whose pages are linked by X-Next-Token. `what` names them, in the plural. */
export async function listAllPages<T>(connection: HttpConnection, path: string, what: string): Promise<T[]> {
  const items: T[] = [];
  const query = new URLSearchParams({ limit: String(PAGE_SIZE) });
  for (let page = 0; page < MAX_PAGES; page++) {
    const nextToken = await connection.retries(undefined).run(async () => {
      const { headers, chunks } = await connection.open({ method: 'GET', path: `${path}?${query}` });
      items.push(...parseJson<T[]>(await readText(chunks)));
      return headers.get('x-next-token');
    });
    if (!nextToken) return items;
    query.set('nextToken', nextToken);
  }
  throw new FumehoodError(`The list of ${what} has over ${MAX_PAGES} pages.`);
}
