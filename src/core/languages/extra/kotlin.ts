import { COMPILER_LIMITS } from '../default-limits.js';
import { CONDA_DIR, type LanguageDefinition } from '../definition.js';
import { archiveClassesStep, buildCommand, MAIN_CLASS, PROGRAM_JAR } from './jvm-compiler.js';

const HOME_DIR = `${CONDA_DIR}/libexec/kotlin`;
const LIBRARIES = ['kotlin-stdlib', 'kotlin-reflect', 'kotlin-test', 'kotlinx-coroutines-core-jvm']
  .map((name) => `${HOME_DIR}/lib/${name}.jar`)
  .join(':');
const COMPILER = [
  '-cp',
  `${HOME_DIR}/lib/kotlin-compiler.jar`,
  'org.jetbrains.kotlin.cli.jvm.K2JVMCompiler',
  '-kotlin-home',
  HOME_DIR,
  '-jvm-target',
  '21',
  '-cp',
  LIBRARIES,
];
const SAMPLE = `data class Word(val text: String, val count: Int)
fun main() {
  val words = readln().split(" ").groupBy { it }.map { (text, all) -> Word(text, all.size) }
  for (word in words.sortedBy { it.count }) println(when (word.count) { 1 -> "one" else -> "$word" })
}`;

export const kotlin: LanguageDefinition = {
  name: 'kotlin',
  aliases: ['kt'],
  description: 'Kotlin on the JVM, with coroutines and kotlin.test.',
  filename: 'Main.kt',
  conda: ['kotlin=2.3', 'openjdk=21'],
  setup: [
    archiveClassesStep(COMPILER, 'Main.kt', SAMPLE),
    // Each worker asks for the version at its start, and the compiler takes seconds to give it.
    `java ${COMPILER.join(' ')} -version 2>/opt/kotlin-version`,
  ],
  limits: COMPILER_LIMITS,
  version: ['cat', '/opt/kotlin-version'],
  // The package's own commands, such as kotlinc, find their files through this variable.
  env: { CONDA_PREFIX: CONDA_DIR },
  build: buildCommand(COMPILER, 'MainKt'),
  run: ['java', '{{jvmFlags}}', '-cp', `${PROGRAM_JAR}:${LIBRARIES}`, MAIN_CLASS],
  errors: { missingPackage: /unresolved reference '\w{1,100}'\.\nimport ([\w.]{0,100}\w)/ },
};
