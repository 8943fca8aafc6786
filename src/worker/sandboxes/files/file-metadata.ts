// The key-value pairs that callers attach to files. The worker keeps them by each file's identity (its inode), because
// tmpfs has user xattrs only from Linux 6.6.
import { SandboxError } from '../../../core/contract/sandbox.js';

const MAX_BYTES = { file: 4096, sandbox: 4 * 1024 * 1024 };
/** An entry costs this much memory besides its text. */
const OVERHEAD_BYTES = 200;

export type Metadata = Readonly<Record<string, string>>;

function bytesOf(metadata: Metadata): number {
  return Buffer.byteLength(Object.entries(metadata).flat().join(''));
}

export class FileMetadata {
  private readonly entries = new Map<string, { path: string; metadata: Metadata; bytes: number }>();
  private bytes = 0;

  /** `identityAt` returns undefined for a path with no file. */
  constructor(private readonly identityAt: (path: string) => Promise<string | undefined>) {}

  get isEmpty(): boolean {
    return this.entries.size === 0;
  }

  list(): { identity: string; path: string; metadata: Metadata }[] {
    return [...this.entries].map(([identity, { path, metadata }]) => ({ identity, path, metadata }));
  }

  peek(identity: string): Metadata | undefined {
    return this.entries.get(identity)?.metadata;
  }

  /** This also records the file's current path, which is where `forgetRemovedFiles` will look for it. */
  get(identity: string, path: string): Metadata | undefined {
    const entry = this.entries.get(identity);
    if (entry) entry.path = path;
    return entry?.metadata;
  }

  /** Throws if the metadata cannot be kept. Call it before the write, so that a refusal leaves the file as it was. */
  async makeRoomFor(metadata: Metadata): Promise<void> {
    const neededBytes = bytesOf(metadata);
    if (neededBytes > MAX_BYTES.file) {
      throw new SandboxError('invalid', `A file's metadata may be ${MAX_BYTES.file} bytes at most.`);
    }
    const fits = (): boolean => neededBytes === 0 || this.bytes + neededBytes <= MAX_BYTES.sandbox;
    if (!fits()) await this.forgetRemovedFiles();
    if (!fits()) {
      throw new SandboxError('no_space', `A sandbox's files may have ${MAX_BYTES.sandbox} bytes of metadata in all.`);
    }
  }

  set(identity: string, path: string, metadata: Metadata): void {
    this.bytes -= this.entries.get(identity)?.bytes ?? 0;
    this.entries.delete(identity);
    if (Object.keys(metadata).length === 0) return;
    const bytes = bytesOf(metadata) + path.length + OVERHEAD_BYTES;
    this.entries.set(identity, { path, metadata, bytes });
    this.bytes += bytes;
  }

  /** The worker is not told when a command removes a file, so it has to look for each one. */
  private async forgetRemovedFiles(): Promise<void> {
    for (const [identity, { path }] of [...this.entries]) {
      if ((await this.identityAt(path)) !== identity) this.set(identity, path, {});
    }
  }
}
