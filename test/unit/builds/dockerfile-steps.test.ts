// The steps are those that E2B's JavaScript SDK makes of each Dockerfile.
import { Template } from 'e2b';
import { expect, it } from 'vitest';
import { mendDockerfileSpec } from '../../../src/api/compat/e2b/dockerfile-steps.js';
import { INITIAL_STATE, planBuild } from '../../../src/core/planning/build-plan.js';

async function specOf(template) {
  const { steps, startCmd, readyCmd } = JSON.parse(await Template.toJSON(template));
  const base = { kind: 'template' as const, name: 'base' };
  return mendDockerfileSpec({ base, steps, force: false, startCommand: startCmd, readyCommand: readyCmd });
}

it("reads a Dockerfile's quotes, and does not wait 20 seconds for its CMD", async () => {
  const lines = ['FROM a', 'ENV A="a"', 'ENV B="b $A"', "ENV C='$A' D=d", 'ENV E e', 'WORKDIR "/app"', 'CMD ["serve"]'];
  const spec = await specOf(Template().fromDockerfile(lines.join('\n')));
  expect(planBuild(spec.steps, INITIAL_STATE).state).toMatchObject({
    workdir: '/app',
    buildEnv: { A: 'a', B: 'b a', C: '$A', D: 'd', E: 'e' },
  });
  expect(spec).toMatchObject({ startCommand: 'serve', readyCommand: undefined, findsReadyPort: true });
});

it('leaves what a caller wrote in code as it is', async () => {
  const spec = await specOf(Template().fromImage('a').setEnvs({ A: '"a"' }).setStartCmd('serve', 'sleep 20'));
  expect(spec).toMatchObject({ steps: [{ args: ['A', '"a"'] }], readyCommand: 'sleep 20' });
});

it.each(['ENV A="x y" B=z', 'ENV B=z A="x y z"'])('refuses %s, whose value the SDK has cut', async (line) => {
  await expect(specOf(Template().fromDockerfile(`FROM a\n${line}`))).rejects.toThrow('"A" at a space');
});
