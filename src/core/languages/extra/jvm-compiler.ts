// What the compilers of Kotlin and Scala share. Both run on the JVM, and leave a jar that names its main class.
import { DRIVERS_DIR } from '../definition.js';

const CLASS_ARCHIVE = '/opt/compiler.jsa';

/** A compiler exits too soon to gain from the optimising JIT. Only the kernel limits its heap, which starts small. */
const COMPILER_JVM = [
  'java',
  '-XX:+UseSerialGC',
  '-XX:TieredStopAtLevel=1',
  '-XX:-UsePerfData',
  '-Xmx8g',
  '-Xms256m',
  '-Xmn96m',
  '-XX:MinHeapFreeRatio=15',
  '-Xss16m',
];

export const PROGRAM_JAR = '{{buildDir}}/main.jar';
/** The `java` command replaces this argument with the file's text, which is the name of the main class. */
export const MAIN_CLASS = '@{{buildDir}}/main-class';

/** Returns the setup step that compiles a sample, and archives the classes that this loads, for each build to map. */
export function archiveClassesStep(compiler: readonly string[], filename: string, sample: string): string {
  const command = [...COMPILER_JVM, `-XX:ArchiveClassesAtExit=${CLASS_ARCHIVE}`, '-Xlog:disable', ...compiler];
  return `mkdir /tmp/sample && cd /tmp/sample
cat >${filename} <<'END'
${sample}
END
${command.map((argument) => `'${argument}'`).join(' ')} -d sample.jar ${filename}
test -s ${CLASS_ARCHIVE}
chmod a+r ${CLASS_ARCHIVE}
rm -rf /tmp/sample`;
}

/** `usualClass` is started if the jar names no main class, as when the program has several. */
export function buildCommand(compiler: readonly string[], usualClass: string): string[] {
  return [
    'bash',
    `${DRIVERS_DIR}/jvm-build.sh`,
    '{{buildDir}}',
    usualClass,
    ...COMPILER_JVM,
    `-XX:SharedArchiveFile=${CLASS_ARCHIVE}`,
    // The JVM ignores an archive that it can't use, and its warning would pass for the compiler's.
    '-Xlog:disable',
    ...compiler,
    '-d',
    PROGRAM_JAR,
    '{{main}}',
    '{{otherSources}}',
  ];
}
