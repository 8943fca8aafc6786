// Tells what description and packages a template's image has. The config file says so while the image is current.
// Once the template has changed, only the image's entry in the lock does.
import { NO_PACKAGES, type OperatorTemplate } from '../../core/config/template.js';
import type { ImageContents } from '../../core/store/image-records.js';
import type { LockEntry } from './lock.js';

/** Returns the contents of an image that was made from the template as it is now. */
export function contentsOf({ description, packages }: OperatorTemplate): ImageContents {
  return { description, packages };
}

/** Returns the contents of an image that was made from an earlier recipe. */
export function contentsOfOutdated(template: OperatorTemplate, entry: Pick<LockEntry, 'contents'>): ImageContents {
  if (entry.contents) return entry.contents;
  const description = `${template.baseDescription} Its image is out of date, and which packages it has is not known.`;
  return { description: description.trim(), packages: NO_PACKAGES };
}
