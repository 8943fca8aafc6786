import { execFile } from 'node:child_process';
import { packageFile } from '../../src/core/system/package-files.js';

export const CHART = packageFile('deploy/helm/fumehood');

/** Runs a program with `input` as its stdin, and returns its stdout. If it fails, the error has all that it printed. */
export function runTool(program: string, args: string[], input = '') {
  return new Promise<string>((resolve, reject) => {
    const child = execFile(program, args, { maxBuffer: 2 ** 26 }, (error, stdout, stderr) => {
      if (error) reject(new Error(`${stdout}${stderr}` || error.message));
      else resolve(stdout.trim());
    });
    child.stdin?.on('error', () => {}).end(input);
  });
}

export function helm(args: string[], values?: object) {
  const program = process.env.TEST_HELM;
  if (!program) throw new Error('These tests need Helm. Run them with: npm run test:system -- chart');
  return values ? runTool(program, [...args, '--values', '-'], JSON.stringify(values)) : runTool(program, args);
}
