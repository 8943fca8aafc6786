// Finds the modules that Python's import statements name.
import type { FoundImport } from './found-import.js';
import { type PythonToken, pythonTokens } from './python-tokens.js';

const NAME = /^[\w\u0080-\uffff]/;

/** Relative imports are left out. `import` is a reserved word, so outside a string it always belongs to a statement. */
export function* findPythonImports(source: string): Generator<FoundImport> {
  /** This is the token after `from`, for as long as only names and dots have followed. */
  let origin: PythonToken | undefined;
  let isInImportList = false;
  let previous = '';
  for (const token of pythonTokens(source)) {
    const { text, offset } = token;
    if (text === 'import') {
      if (origin && origin.text !== '.') yield { module: origin.text, offset: origin.offset };
      isInImportList = !origin;
      origin = undefined;
    } else if (!NAME.test(text) && text !== '.') {
      isInImportList &&= text === ',';
      origin = undefined;
    } else if (previous === 'from') {
      origin = token;
    } else if (isInImportList && text !== '.' && (previous === 'import' || previous === ',')) {
      yield { module: text, offset };
    }
    previous = text;
  }
}
