// Reads what a build left in BUILD_DIR, as bytes over the guest's stream. No link is followed, here or by the guest.
import { BUILD_DIR } from '../../core/languages/language.js';
import { MAX_DEPTH } from '../../core/planning/input-files.js';
import { inBatches, type TreeEntry } from '../files/place-files.js';
import type { GuestClient } from '../guest-client/guest.js';

const MAX_PRODUCTS = 5000;
/** The guest gives this mode to each folder that it makes on the way to an entry. */
const IMPLIED_FOLDER_MODE = 0o755;
/** The owner must keep these rights to a folder, or nothing could be placed or restored in it. */
const OWNER_RIGHTS = 0o700;

interface Product {
  /** The path is relative to BUILD_DIR and in latin1, with one character for each byte. */
  path: string;
  kind: NonNullable<TreeEntry['kind']>;
  mode: number;
  sizeBytes: number;
}

/**
 * Returns undefined if there are too many products, or they are too deep or too large. Pipes and sockets are left out.
 */
export async function fetchProducts(guest: GuestClient, maxBytes: number): Promise<TreeEntry[] | undefined> {
  const products = await listProducts(guest);
  if (!products) return undefined;
  const totalBytes = products.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
  if (totalBytes > maxBytes) return undefined;

  const parents = new Set(products.map(({ path }) => path.slice(0, path.lastIndexOf('/') + 1)));
  const isImplied = ({ path, mode }: Product): boolean => parents.has(`${path}/`) && mode === IMPLIED_FOLDER_MODE;
  const needed = products.filter((product) => !isImplied(product));
  return inBatches(needed, async (product) => ({
    path: product.path,
    pathEncoding: 'latin1',
    kind: product.kind,
    mode: product.mode,
    content: await readContent(guest, product),
  }));
}

function guestPathOf(path: string): Buffer {
  return Buffer.from(`${BUILD_DIR}/${path}`, 'latin1');
}

async function listProducts(guest: GuestClient): Promise<Product[] | undefined> {
  const products: Product[] = [];
  const folders = [''];
  for (const folder of folders) {
    const { entries, complete } = await guest.list(guestPathOf(folder), MAX_PRODUCTS);
    for (const { name, kind, isLink, sizeBytes, mode } of entries) {
      const path = `${folder}${name.toString('latin1')}`;
      if (kind === 'folder') {
        folders.push(`${path}/`);
        products.push({ path, kind, mode: mode | OWNER_RIGHTS, sizeBytes: 0 });
      } else if (kind === 'file' || isLink) {
        products.push({ path, kind: isLink ? 'link' : 'file', mode, sizeBytes });
      }
    }
    if (!complete || products.length >= MAX_PRODUCTS || folder.split('/').length > MAX_DEPTH) return undefined;
  }
  return products;
}

async function readContent(guest: GuestClient, { path, kind, sizeBytes }: Product): Promise<Buffer> {
  if (kind === 'folder') return Buffer.alloc(0);
  return kind === 'link' ? guest.readLink(guestPathOf(path)) : guest.readFile(guestPathOf(path), sizeBytes);
}
