/** An import that a source file spells out. */
export interface FoundImport {
  /** This is the top-level name: `os` for `os.path`, and `fs` for `node:fs/promises`. */
  module: string;
  /** This is where the name is in the source. */
  offset: number;
}
