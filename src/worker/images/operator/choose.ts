// Decides which image of a template a host should use: the one that it has locked, or one from storage.
import type { StoredImage } from '../../../core/store/image-records.js';
import { builtAtOf, type LockEntry, originalDigestOf } from '../lock.js';

export interface Candidates {
  /** This is undefined unless the locked image is on the host. */
  local: LockEntry | undefined;
  /** These are the template's stored images, with the latest build first. */
  stored: readonly StoredImage[];
  /** This is the hash of the template's present recipe. It is undefined if that can't be read on this host. */
  inputs: string | undefined;
  /** If this is set, an image of another recipe is of no use. */
  mustBeCurrent: boolean;
}

/** Returns the image to fetch, or undefined if storage has none that is better than the host's. */
export function chooseStored({ local, stored, inputs, mustBeCurrent }: Candidates): StoredImage | undefined {
  const current = stored.find((image) => image.inputs === inputs);
  if (!local) return current ?? (mustBeCurrent ? undefined : stored[0]);
  if (current && current.inputs !== local.inputs) return current;

  const rebuilt = stored.find((image) => image.inputs === local.inputs);
  if (!rebuilt || rebuilt.digest === originalDigestOf(local)) return undefined;
  if (mustBeCurrent && rebuilt !== current) return undefined;
  // What the operator has installed on this very host gives way only to an image that was built after that.
  return local.fetched || rebuilt.createdAt > builtAtOf(local) ? rebuilt : undefined;
}
