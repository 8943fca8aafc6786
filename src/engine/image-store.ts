export interface BuildInput {
  /** The context, with its Dockerfile at `DOCKERFILE_NAME`. */
  files: readonly ContextFile[];
  args: Readonly<Record<string, string>>;
  tag: string;
  /** Ignore the layer cache, to pick up new packages. */
  fresh: boolean;
}

export interface ContextFile {
  path: string;
  mode: number;
  content: Buffer;
}

export const DOCKERFILE_NAME = '.fumehood.Dockerfile';

export interface Progress {
  onLine(line: string): void;
  signal?: AbortSignal;
}

/** Where images are made and kept. Each call answers with the image's digest on this host. */
export interface ImageStore {
  find(reference: string): Promise<string | undefined>;
  build(input: BuildInput, progress: Progress): Promise<string>;
  pull(reference: string, progress: Progress): Promise<string>;
}
