import { expect, it } from 'vitest';
import { parseConfig, policyOf } from '../../../src/core/config/config.js';
import { grantNetwork } from '../../../src/core/policy/network.js';
import { whyTemplateDenied } from '../../../src/core/policy/templates.js';
import { profileWithRoot } from '../../../src/worker/engines/docker/launcher-profiles.js';
import { proveRoot } from '../../../src/worker/engines/proof/proof.js';
import { readBuildContext } from '../../../src/worker/images/build-context.js';
import { blocks } from '../../support/doc-pages.js';

const templatesOf = (yaml: string) => Object.fromEntries(parseConfig(`templates:\n${yaml}`, 'f.yaml').templates);
const stagesOf = (recipe) => (recipe.parent ? [...stagesOf(recipe.parent), recipe.kind] : [recipe.name]);
const dockerfileOf = async ({ recipe }) => (await readBuildContext(recipe))[0].content.toString();

it('makes the copy for a writable system once, after all that a template adds', () => {
  const { a, b, c, d } = templatesOf(`
  a: { from: bash, root: true }
  b: { from: a, apt: [jq] }
  c: { from: b, env: { A: b } }
  d: { from: b, root: false }`);
  expect(stagesOf(a.recipe)).toEqual(['bash', 'root']);
  expect(stagesOf(b.recipe)).toEqual(['bash', 'packages', 'root']);
  expect(c.recipe).toBe(b.recipe);
  expect(stagesOf(d.recipe)).toEqual(['bash', 'packages']);
  expect([a, b, c, d].map(({ root }) => root)).toEqual([true, true, true, false]);
  expect(a.sandbox).toEqual({});
});

it('runs the steps after the packages, each as one argument of a shell', async () => {
  const { tool } = templatesOf(`
  tool:
    pip: [cowsay]
    run:
      - echo "$HOME" \\
      - |
        echo one
        USER nobody`);
  expect((await dockerfileOf(tool)).trim().split('\n').slice(-3)).toEqual([
    expect.stringContaining('cowsay'),
    String.raw`RUN ["sh","-ec","echo \"$HOME\" \\"]`,
    String.raw`RUN ["sh","-ec","echo one\nUSER nobody"]`,
  ]);
});

it('takes one step with no list, and a file with a BOM and CRLF', async () => {
  const yaml = 'templates:\n  tool:\n    root: Yes\n    run: |\n      echo one\n      echo two\n';
  const [clean, saved] = [yaml, `\ufeff${yaml.replaceAll('\n', '\r\n')}`].map(
    (text) => parseConfig(text, 'f.yaml').templates.get('tool')?.recipe,
  );
  expect(saved).toEqual(clean);
  expect(clean).toMatchObject({ kind: 'root', parent: { run: ['echo one\necho two'], parent: { name: 'bash' } } });
});

it.each([
  ['run: [" "]', /templates\.a\.run\[0\]/],
  [`run: [${'x'.repeat(8193)}]`, /templates\.a\.run\[0\].*8192/],
  [`run: [${Array(65).fill('x')}]`, /templates\.a\.run.*64/],
  ['root: maybe', /templates\.a\.root/],
])('refuses a faulty entry (%#)', (field, message) => {
  expect(() => templatesOf(`  a: { from: bash, ${field} }`)).toThrow(message);
});

it('grants root to no key by default, and lets a key be left out of a grant to all', () => {
  const mayUse = (keys: string, name: string) => {
    const config = parseConfig(`templates: { a: { from: bash, root: true } }\nkeys: ${keys}`, 'f.yaml');
    return whyTemplateDenied(config.templates.get('a'), policyOf(config, name)) === undefined;
  };
  expect(mayUse('{}', 'ci')).toBe(false);
  expect(mayUse('{ ci: { templates: [a] } }', 'ci')).toBe(false);
  expect(['ci', 'demo'].map((name) => mayUse('{ "*": { root: true }, demo: { root: false } }', name))).toEqual([
    true,
    false,
  ]);
});

it.each([
  [{ sharesFolders: false, allowances: 'own user' }, 'does not let a container mount'],
  [{ sharesFolders: false }, 'does not let a container mount'],
  [{ sharesFolders: true, ownKernel: true, runtime: 'runsc' }, 'Containers of runsc have a kernel of their own'],
])('has no root on a Docker host like %o', async (profile, message) => {
  expect(profileWithRoot(profile)).toBeUndefined();
  await expect(proveRoot({ profile }, 'unused')).rejects.toThrow(message);
});

it("lets the default key use the manual's template, with its package host", () => {
  const config = parseConfig(blocks('docs/root.md', 'yaml')[0], 'f.yaml');
  const template = config.templates.get('workstation');
  const policy = policyOf(config, 'default');
  expect([template?.root, whyTemplateDenied(template, policy)]).toEqual([true, undefined]);
  expect(grantNetwork(undefined, template, policy, config).allow).toHaveLength(1);
});
