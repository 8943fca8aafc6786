// Decodes a program's bytes, and saves them as a file.

export type Bytes = Uint8Array<ArrayBuffer>;

/** The browser gets this long to begin a download before its bytes are let go. */
const DOWNLOAD_START_MS = 60_000;

export function fromBase64(base64: string): Bytes {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

export function decodeOutput(text: string, encoding: 'utf8' | 'base64' | null | undefined): string {
  return encoding === 'base64' ? new TextDecoder('utf-8', { ignoreBOM: true }).decode(fromBase64(text)) : text;
}

/** Returns undefined if the bytes are not text. */
export function toText(bytes: Bytes): string | undefined {
  try {
    return bytes.includes(0) ? undefined : new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

/** The content has this origin, so it gets a type that no browser shows as a page. */
export function saveAs(path: string, content: BlobPart): void {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  link.download = path.slice(path.lastIndexOf('/') + 1).replace(/\p{C}/gu, '_');
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_START_MS);
}
