// What a Dockerfile or a YAML file says of a template, before any file is uploaded.
import type { BuildStep } from '../../../core/contract/builds.js';
import type { StartBuildBody } from '../../../core/contract/e2b/templates.js';

/** The sources are paths or globs in the build's folder. */
export interface CopyStep {
  type: 'COPY';
  sources: string[];
  target: string;
  mode: string;
}

export type DefinedStep = CopyStep | (BuildStep & { type: Exclude<BuildStep['type'], 'COPY'> });

export interface TemplateDefinition
  extends Pick<StartBuildBody, 'fromImage' | 'fromTemplate' | 'startCmd' | 'readyCmd'> {
  steps: DefinedStep[];
  /** Each is a sentence about something in the file that has no effect. */
  notices: string[];
}

/** Returns a command line in which a shell finds exactly these words. */
export function toCommandLine(argv: readonly string[]): string {
  return argv.map((word) => (/^[\w./:@+,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(' ');
}

/** E2B's SDKs send this same command, which the server answers by trying the port itself. */
export function waitForPort(port: number): string {
  return `[ -n "$(ss -Htuln sport = :${port})" ]`;
}
