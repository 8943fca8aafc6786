import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { extract, type Header, pack } from 'tar-stream';

export type TarItem = Partial<Header> & { name: string; content?: string | Buffer };

export function tarOf(items: TarItem[]) {
  const archive = pack();
  for (const { content, ...header } of items) {
    if (header.type && header.type !== 'file') archive.entry(header);
    else archive.entry(header, content ?? '');
  }
  archive.finalize();
  return buffer(Readable.from(archive));
}

export async function itemsOf(archive: Readable) {
  const parser = extract();
  archive.on('error', (error) => parser.destroy(error)).pipe(parser);
  const items: (Header & { content: Buffer })[] = [];
  for await (const entry of parser) items.push({ ...entry.header, content: await buffer(Readable.from(entry)) });
  return items;
}

export const folder = (name: string, mode = 0o755): TarItem => ({ name, type: 'directory', mode });
export const symlink = (name: string, linkname: string): TarItem => ({ name, type: 'symlink', linkname });
export const hardLink = (name: string, linkname: string): TarItem => ({ name, type: 'link', linkname });
