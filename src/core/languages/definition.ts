// A language that is described by data alone. The extra languages and those in the config file share this shape.

import { GUEST_DIR } from '../contract/guest-dir.js';
import type { PartialLimits } from '../contract/limits.js';
import { jvmFlags } from './jvm.js';
import type { ErrorPatterns, Language, Sources } from './language.js';
import { fillArguments, fillText, type Lists, sizeValues, stackValues } from './placeholders.js';

/** Packages from conda-forge are installed here. */
export const CONDA_DIR = '/opt/conda';
/** The files of src/guest/drivers/languages are here in every container, but not while an image is built. */
export const DRIVERS_DIR = `${GUEST_DIR}/drivers/languages`;

export interface LanguageDefinition {
  name: string;
  aliases?: readonly string[];
  /** A request's `code` is saved under this name. Its extension marks the other source files. */
  filename: string;
  /** The language runs in this template. Without one, it gets a template of its own name, made from the next fields. */
  template?: string;
  description?: string;
  apt?: readonly string[];
  conda?: readonly string[];
  /** These shell steps run as root when the image is built, after its packages are installed. */
  setup?: readonly string[];
  limits?: PartialLimits;
  /** This command prints a line whose first dotted number is the version. */
  version: readonly string[];
  /** The values of `env`, and the arguments of `build` and `run`, may hold the placeholders of placeholders.ts. */
  env?: Readonly<Record<string, string>>;
  build?: readonly string[];
  run: readonly string[];
  errors?: ErrorPatterns;
}

export function defineLanguage(definition: LanguageDefinition): Language {
  const { name, aliases = [], filename, template = name, version, env = {}, build, run, errors } = definition;
  const extension = filename.slice(filename.lastIndexOf('.'));
  const filesOf = ({ main, paths }: Sources): Lists => ({
    main: [main],
    otherSources: paths.filter((path) => path !== main && path.endsWith(extension)),
  });
  return {
    name,
    aliases,
    template,
    version,
    errors,
    filename: () => filename,
    env: (size) =>
      Object.fromEntries(Object.entries(env).map(([key, text]) => [key, fillText(text, sizeValues(size))])),
    build: build && ((sources) => fillArguments(build, filesOf(sources), {})),
    run: (sources, limits) =>
      fillArguments(
        run,
        { ...filesOf(sources), jvmFlags: jvmFlags(limits) },
        { ...sizeValues(limits), ...stackValues(limits) },
      ),
  };
}
