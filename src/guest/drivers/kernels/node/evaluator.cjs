// Runs a cell's code in this process's own global scope.
'use strict';

const { createRequire } = require('node:module');
const { join } = require('node:path');
const process = require('node:process');
const { pathToFileURL } = require('node:url');
const { Script, constants } = require('node:vm');
const { enforceRules, screenCell } = require('./imports.cjs');
const { rewrite } = require('./rewrite.cjs');
const { TypeScriptCells } = require('./typescript.cjs');

const PARSER_OPTIONS = { ecmaVersion: 'latest', allowAwaitOutsideFunction: true, allowImportExportEverywhere: true };

class Evaluator {
  #acorn;
  #typescript;

  constructor(acorn, language) {
    this.#acorn = acorn;
    this.#typescript = language === 'typescript' ? new TypeScriptCells() : undefined;
    const module = { exports: {} };
    // A script may check `require.main === module` before it does its work.
    const require = () => Object.assign(createRequire(join(process.cwd(), 'cell')), { main: module });
    // These globals are getters, so that they follow process.chdir().
    const getters = { require, __dirname: () => process.cwd(), module: () => module, exports: () => module.exports };
    for (const [name, get] of Object.entries(getters)) {
      Object.defineProperty(globalThis, name, { configurable: true, get, set: (value) => defineGlobal(name, value) });
    }
  }

  async evaluate(code, count, env) {
    const name = `<cell-${count}>`;
    const source = this.#typescript ? await this.#typescript.transform(code, name) : code;
    const program = this.#parse(source, name);
    if (enforceRules(env)) screenCell(program, (offset) => this.#lineAt(source, offset, name));
    const { names, functions, body } = rewrite(source, program);
    const options = {
      filename: join(process.cwd(), name),
      importModuleDynamically: constants.USE_MAIN_CONTEXT_DEFAULT_LOADER,
      lineOffset: -1,
    };
    const scripts = [functions, body].map((text) => new Script(text, options));
    // Some of Node's globals, such as `crypto`, have no setter, so make each declared name writable first.
    for (const name of names) defineGlobal(name, globalThis[name]);
    const [, run] = scripts.map((script) => script.runInThisContext({ displayErrors: false }));
    return run((...args) => this.#import(...args));
  }

  /** Removes the folder from each cell's name in a stack trace, and maps positions back to any TypeScript source. */
  withOriginalLines(stack) {
    const shortened = stack.replace(/(?<=\(|at (?:async )?)\/[^\n<]*(?=<cell-\d+>)/g, '');
    return this.#typescript?.withOriginalLines(shortened) ?? shortened;
  }

  #lineAt(source, offset, name) {
    const { line, column } = this.#acorn.getLineInfo(source, offset);
    const [, originalLine] = this.withOriginalLines(`at ${name}:${line}:${column + 1}`).split(':');
    return originalLine;
  }

  #parse(source, name) {
    try {
      return this.#acorn.parse(source, PARSER_OPTIONS);
    } catch (error) {
      if (!error.loc) throw error;
      const { line, column } = error.loc;
      const syntaxError = new SyntaxError(error.message);
      syntaxError.stack = `${syntaxError}\n    at ${name}:${line}:${column + 1}\n${source.split('\n')[line - 1]?.slice(0, 500)}`;
      throw syntaxError;
    }
  }

  /** Carries out an import declaration. `load` is the cell's own import(), which resolves from the cell's folder. */
  async #import(load, specifier, importedNames) {
    const module = await load(specifier).catch((error) => {
      if (error.code !== 'ERR_MODULE_NOT_FOUND') throw error;
      return load(resolveWithRequire(specifier, error));
    });
    // In TypeScript, a name that the module lacks may be a type, so it is not an error.
    const missing = this.#typescript ? undefined : importedNames.find((name) => !(name in module));
    if (missing) throw new SyntaxError(`The module '${specifier}' does not provide an export named '${missing}'`);
    return module;
  }
}

/** Unlike `import`, require() also finds the packages that `npm install -g` installed. */
function resolveWithRequire(specifier, notFound) {
  try {
    return pathToFileURL(createRequire(join(process.cwd(), 'cell')).resolve(specifier)).href;
  } catch {
    throw notFound;
  }
}

function defineGlobal(name, value) {
  const isUnconfigurable = Object.getOwnPropertyDescriptor(globalThis, name)?.configurable === false;
  if (!isUnconfigurable) Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}

module.exports = { Evaluator };
