import { readFileSync } from 'node:fs';
import { bash } from '../languages/bash.js';
import { c } from '../languages/c.js';
import { cpp } from '../languages/cpp.js';
import { COMPILER_LIMITS } from '../languages/default-limits.js';
import { go } from '../languages/go.js';
import { java } from '../languages/java.js';
import { javascript } from '../languages/javascript.js';
import { python } from '../languages/python.js';
import { rust } from '../languages/rust.js';
import { typescript } from '../languages/typescript.js';
import { packageFile } from '../system/package-files.js';
import { type ImageRecipe, joinPackages, NO_PACKAGES, type OperatorTemplate, type Packages } from './template.js';

type BuiltInEntry = Pick<OperatorTemplate, 'name' | 'description' | 'languages'> &
  Partial<Pick<OperatorTemplate, 'env' | 'limits' | 'preload' | 'essential' | 'sandbox' | 'warmsContext'>> & {
    /** The Dockerfile's packages that a program may look for. This list only feeds hints: it installs nothing. */
    packages?: Partial<Packages>;
  };

/** The build context is the template's folder in deploy/images. */
function defineBuiltIn(entry: BuiltInEntry, parent?: OperatorTemplate): OperatorTemplate {
  const folder = packageFile(`deploy/images/${entry.name}`);
  const recipe: ImageRecipe = {
    name: entry.name,
    kind: 'dockerfile',
    dockerfile: `${folder}/Dockerfile`,
    context: folder,
    parent: parent?.recipe,
  };
  return {
    env: {},
    limits: {},
    preload: [],
    pool: {},
    runtime: undefined,
    sandbox: undefined,
    warmsContext: false,
    network: { allow: [], secrets: [] },
    files: [],
    folders: [],
    root: false,
    start: undefined,
    instructions: undefined,
    essential: false,
    isExtra: false,
    ...entry,
    baseDescription: entry.description,
    packages: joinPackages(parent?.packages ?? NO_PACKAGES, entry.packages ?? {}),
    recipe,
  };
}

function splitWords(text: string): string[] {
  return text.trim().split(/\s+/);
}

/** Returns the `name==version` lines of one of our own requirements files. */
function readPins(path: string): string[] {
  return readFileSync(packageFile(path), 'utf8').match(/^[\w.-]+==\S+/gm) ?? [];
}

export const GUEST_RECIPE: ImageRecipe = {
  name: 'guest',
  kind: 'dockerfile',
  dockerfile: packageFile('deploy/images/guest/Dockerfile'),
  context: packageFile('src/guest'),
  only: ['native', 'drivers', 'etc', 'bin'],
};

export const MICROVM_RECIPE: ImageRecipe = {
  name: 'microvm',
  kind: 'dockerfile',
  dockerfile: packageFile('deploy/images/microvm/Dockerfile'),
  context: packageFile('deploy/images/microvm'),
  only: ['collect.sh'],
  parent: GUEST_RECIPE,
};

const PYTHON = defineBuiltIn({
  name: 'python',
  description: 'Python with pytest.',
  packages: { apt: ['python3', 'python3-pip', 'python3-pytest'] },
  languages: [python, bash],
  essential: true,
});

/** This template and `code-interpreter-v1` have the names that E2B's SDKs ask for by default. */
const BASE = defineBuiltIn({
  name: 'base',
  description:
    'For sandboxes: Bash, git, Python with pip, uv and pytest, Node.js with npm and pnpm, C and C++ compilers, ' +
    'and tools such as curl, jq, rg, sqlite3 and unzip.',
  packages: {
    apt: splitWords(`
      bc bzip2 curl file g++ gawk gcc git jq less lsof make nano patch python3 python3-pip python3-pytest ripgrep
      rsync sqlite3 tmux tree unzip wget xxd zip zstd`),
  },
  languages: [python, javascript, typescript, bash, c],
  limits: COMPILER_LIMITS,
  sandbox: {},
});

const DATA_LIBRARIES =
  'pandas, numpy, scipy, scikit-learn, statsmodels, sympy, polars, duckdb, matplotlib, seaborn, plotly, Pillow, ' +
  'OpenCV, openpyxl, python-docx, python-pptx, reportlab, pdfplumber, requests, BeautifulSoup and more';

const PYTHON_DATA = defineBuiltIn(
  {
    name: 'python-data',
    description: `Python with pytest, ${DATA_LIBRARIES}.`,
    packages: { apt: ['graphviz', 'poppler-utils'], pip: readPins('deploy/images/python-data/requirements.txt') },
    languages: [python, bash],
    limits: { memoryMb: 512, pids: 128 },
    preload: ['numpy', 'pandas', 'matplotlib.pyplot'],
  },
  BASE,
);

/** This template shares the image of `python-data`, which is too large to build and to keep twice. */
const CODE_INTERPRETER: OperatorTemplate = {
  ...defineBuiltIn({
    name: 'code-interpreter-v1',
    description: `For sandboxes: all that base has, with IPython, ${DATA_LIBRARIES}.`,
    packages: PYTHON_DATA.packages,
    languages: BASE.languages,
    limits: COMPILER_LIMITS,
    sandbox: {},
    warmsContext: true,
  }),
  recipe: PYTHON_DATA.recipe,
};

const FULL_CODE_INTERPRETER = defineBuiltIn(
  {
    name: 'code-interpreter-full',
    description: 'For sandboxes: all that code-interpreter-v1 has, with Java, and R with the tidyverse.',
    packages: { apt: ['openjdk-25-jdk-headless', 'r-base-core'] },
    languages: BASE.languages,
    limits: COMPILER_LIMITS,
    sandbox: {},
    warmsContext: true,
  },
  CODE_INTERPRETER,
);

export const BASH = defineBuiltIn({
  name: 'bash',
  description: 'Bash with the GNU tools, jq, bc and zip.',
  packages: { apt: ['bc', 'bzip2', 'curl', 'file', 'gawk', 'jq', 'unzip', 'xxd', 'zip'] },
  languages: [bash],
  essential: true,
});

export const BUILT_IN_TEMPLATES: readonly OperatorTemplate[] = [
  PYTHON,
  defineBuiltIn({
    name: 'node',
    description: 'Node.js with npm, and esbuild for TypeScript.',
    languages: [javascript, typescript, bash],
    essential: true,
  }),
  BASH,
  PYTHON_DATA,
  defineBuiltIn({
    name: 'gcc',
    description: 'GCC for C and C++, with make.',
    packages: { apt: ['gcc', 'g++', 'make'] },
    languages: [c, cpp, bash],
    limits: COMPILER_LIMITS,
  }),
  defineBuiltIn({
    name: 'go',
    description: 'Go with its standard library.',
    languages: [go, bash],
    limits: COMPILER_LIMITS,
  }),
  defineBuiltIn({
    name: 'rust',
    description: 'Rust with Cargo, and no crates.',
    languages: [rust, bash],
    limits: COMPILER_LIMITS,
  }),
  defineBuiltIn({ name: 'java', description: 'OpenJDK.', languages: [java, bash], limits: COMPILER_LIMITS }),
  BASE,
  CODE_INTERPRETER,
  FULL_CODE_INTERPRETER,
];
