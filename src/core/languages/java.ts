import { outlineJava } from './java-outline.js';
import { jvmFlags } from './jvm.js';
import { BUILD_DIR, type Language, type Sources } from './language.js';
import { mainFileAndMatching } from './sources.js';

/** javac exits too soon to gain from the optimising JIT compiler. The image prepares the class-data archive. */
const JAVAC_JVM_FLAGS = [
  '-XX:+UseSerialGC',
  '-XX:TieredStopAtLevel=1',
  '-XX:-UsePerfData',
  '-XX:SharedArchiveFile=/opt/javac.jsa',
];

function classPath({ paths }: Sources): string {
  return [BUILD_DIR, '.', ...paths.filter((path) => path.endsWith('.jar'))].join(':');
}

export const java: Language = {
  name: 'java',
  aliases: [],
  template: 'java',
  version: ['javac', '--version'],
  filename: (code) => `${outlineJava(code).fileStem}.java`,
  build: (sources) => [
    // The `javac` command would ask for further modules, and the JVM could then not use the archive's graph of them.
    'java',
    ...JAVAC_JVM_FLAGS,
    // By default the compiler's own class path would be the working directory, and it would load the caller's classes.
    '-cp',
    '/dev/null',
    'com.sun.tools.javac.Main',
    '-proc:none',
    '-cp',
    classPath(sources),
    '-d',
    BUILD_DIR,
    ...mainFileAndMatching(sources, /\.java$/),
  ],
  run: (sources, limits) => [
    'java',
    ...jvmFlags(limits),
    '-cp',
    classPath(sources),
    outlineJava(sources.code).mainClass,
  ],
};
