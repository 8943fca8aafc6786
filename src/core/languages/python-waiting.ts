import { GUEST_DIR } from '../contract/guest-dir.js';
import type { WaitingInterpreterSpec } from './language.js';

/** Matches code that changes the environment or the import path, which would come too late for a preloaded library. */
const CONFIGURES_IMPORTS =
  /\bputenv\b|\bsys\.(?:path|modules|meta_path)\b|\benviron(?:\.(?:setdefault|update)|\[[^\]\n]{1,100}\] ?=[^=])/;

/** Matches code that would see our exit handlers at work, or would run them too soon. */
const WATCHES_EXIT = /\b(?:addaudithook|sys\.monitoring|_run_exitfuncs)\b/;

/** This marks the end of a zip archive. Python can run one as its main file, but a waiting interpreter takes it for source. */
const ZIP_SIGNATURE = 'PK\x05\x06';

export const pythonWaiting: WaitingInterpreterSpec = {
  env: (baseEnv, preload) => ({
    PYTHONPATH: `${GUEST_DIR}/drivers/python-waiting:${baseEnv.PYTHONPATH}`,
    FUMEHOOD_PRELOAD: preload.join(),
  }),
  readsAtStart:
    /^(_*PYTHON|__PYVENV|VIRTUAL_ENV|SETUPTOOLS_|COVERAGE_|MPL|MATPLOTLIB|NPY_|NUMPY_|PANDAS_|PILLOW_|OPENBLAS_|GOTO_|G?OMP_|XDG_)/,
  canRun: (files, preload, loaded) => {
    const sources = files.filter(({ path }) => path.endsWith('.py')).map(({ content }) => content.toString('latin1'));
    if (sources.some((source) => WATCHES_EXIT.test(source) || source.includes(ZIP_SIGNATURE))) return false;
    if (preload.length === 0) return true;
    // A file beside the program normally shadows a library of the same name, but not one that is already imported.
    const shadowsPreloaded = files.some(
      ({ path }) => path === 'matplotlibrc' || loaded.has(path.split(/[./]/)[0] ?? ''),
    );
    // A program that uses none of the preloaded libraries would only pay for them, in memory and in time at its exit.
    const libraries = preload.map((module) => module.split('.')[0] ?? '');
    const usesPreloaded = sources.some((source) => libraries.some((library) => source.includes(library)));
    return usesPreloaded && !shadowsPreloaded && !sources.some((source) => CONFIGURES_IMPORTS.test(source));
  },
  forkServer: { env: { FUMEHOOD_FORK_SERVER: '1' }, proofProgram: `${GUEST_DIR}/drivers/python-rights.py` },
};
