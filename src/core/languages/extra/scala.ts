import { COMPILER_LIMITS } from '../default-limits.js';
import { CONDA_DIR, type LanguageDefinition } from '../definition.js';
import { archiveClassesStep, buildCommand, MAIN_CLASS, PROGRAM_JAR } from './jvm-compiler.js';

const LIBRARY_DIR = '/opt/scala/library';
const COMPILER_DIR = `${CONDA_DIR}/libexec/scala3/lib`;
const LIBRARIES = `${LIBRARY_DIR}/scala2.jar:${LIBRARY_DIR}/scala3.jar`;
const COMPILER = ['-cp', `${COMPILER_DIR}/*`, 'dotty.tools.dotc.Main', '-color:never', '-classpath', LIBRARIES];
const SAMPLE = `case class Word(text: String, count: Int)
object Main {
  def main(args: Array[String]): Unit = {
    val words = scala.io.StdIn.readLine().split(" ").groupBy(identity).map((text, all) => Word(text, all.length))
    for (word <- words.toList.sortBy(_.count)) println(word match { case Word(_, 1) => "one" case _ => s"$word" })
  }
}`;

export const scala: LanguageDefinition = {
  name: 'scala',
  aliases: ['scala3'],
  description: 'Scala 3 on the JVM.',
  filename: 'Main.scala',
  // conda-forge's later packages lack the compiler, and download it when they are first run.
  conda: ['scala3=3.4', 'openjdk=21'],
  setup: [
    `mkdir -p ${LIBRARY_DIR}
ln -s ${COMPILER_DIR}/scala-library-*.jar ${LIBRARY_DIR}/scala2.jar
ln -s ${COMPILER_DIR}/scala3-library_3-*.jar ${LIBRARY_DIR}/scala3.jar`,
    archiveClassesStep(COMPILER, 'Main.scala', SAMPLE),
  ],
  limits: COMPILER_LIMITS,
  // The compiler's file has the version in its name, which is quicker to read than the JVM is to start.
  version: ['sh', '-c', `cd ${COMPILER_DIR} && ls scala3-compiler_3-*.jar`],
  // The package's own commands, such as scalac, find their files through this variable.
  env: { CONDA_PREFIX: CONDA_DIR },
  build: buildCommand(COMPILER, 'Main'),
  run: ['java', '{{jvmFlags}}', '-cp', `${PROGRAM_JAR}:${LIBRARIES}`, MAIN_CLASS],
  errors: {
    missingPackage:
      /\|import ([\w.]{0,100}\w)[^\n]{0,200}\n[ |^]{1,200}\n[ |]{1,200}(?:Not found|value \w+ is not a member)/,
  },
};
