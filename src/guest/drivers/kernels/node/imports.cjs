// Screens a cell by its key's rules for imports, so that a cell with a denied import runs none of its lines.
'use strict';

const { createRequire } = require('node:module');
const { join } = require('node:path');
const process = require('node:process');

const CHECK_PATH = require.resolve('../../node-imports/check.cjs');

/** Puts the rules that came with a cell in force. Returns whether there are any. */
function enforceRules({ FUMEHOOD_IMPORT_RULES: encodedRules = '' }) {
  if (encodedRules || require.cache[CHECK_PATH]) require(CHECK_PATH).enforce(encodedRules);
  return encodedRules !== '';
}

function specifierNodeOf({ type, source, callee, arguments: args }) {
  if (type === 'ImportDeclaration' || type === 'ImportExpression') return source;
  return type === 'CallExpression' && callee.name === 'require' ? args[0] : undefined;
}

/** Returns the string literals that the syntax tree imports, in order. */
function findImports(program) {
  const literals = [];
  const nodes = [program];
  for (const node of nodes) {
    const specifier = specifierNodeOf(node);
    if (typeof specifier?.value === 'string') literals.push(specifier);
    for (const child of Object.values(node).flat()) if (typeof child?.type === 'string') nodes.push(child);
  }
  return literals.sort((a, b) => a.start - b.start);
}

/** Throws if the cell has a denied import. `lineAt` returns the cell's line for an offset in the parsed source. */
function screenCell(program, lineAt) {
  const { deniedImportError, whyDenied } = require(CHECK_PATH);
  const { resolve } = createRequire(join(process.cwd(), 'cell'));
  for (const { value, start } of findImports(program)) {
    const reason = whyDenied(value, () => resolve(value));
    if (reason) throw deniedImportError(`Line ${lineAt(start)} ${reason} Nothing was run.`);
  }
}

module.exports = { enforceRules, screenCell };
