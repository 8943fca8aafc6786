// Shortens the error of a failed image build to one line for a caller. The worker's log has the whole of it.
const MAX_CAUSE_CHARACTERS = 300;
/** Docker's message quotes the step, which can be a long script. The end of the build's output follows it. */
const FAILED_STEP = / returned a non-zero code: (\d+)$/m;
const DOCKER_PROGRESS = /^(?:Step \d+\/\d+ :|--->|Removing intermediate container)/;
/** A proxy's or a mirror's URL can have a password in it. */
const URL_CREDENTIALS = /(?<=:\/\/)[^\s/]{1,512}@/g;

export function summarizeBuildFailure(message: string): string {
  const shorten = (line: string): string =>
    line.replace(URL_CREDENTIALS, '').slice(0, MAX_CAUSE_CHARACTERS).toWellFormed();
  const failedStep = FAILED_STEP.exec(message);
  if (!failedStep) return shorten(message.split('\n')[0] ?? '');
  const lastLine = message
    .slice(failedStep.index + failedStep[0].length)
    .split('\n')
    .map((line) => line.trim())
    .findLast((line) => line && !DOCKER_PROGRESS.test(line));
  const output = lastLine ? `, after it printed ${JSON.stringify(shorten(lastLine))}` : '';
  return `A step exited with code ${failedStep[1]}${output}.`;
}
