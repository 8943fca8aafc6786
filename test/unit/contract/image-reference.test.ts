import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseImageReference, registrySchema } from '../../../src/core/contract/image-reference.js';
import { SEEDED } from '../../support/property.js';

const DIGEST = `sha256:${'a'.repeat(64)}`;

it.each([
  ['python', 'docker.io', 'library/python', 'latest'],
  [' python:3.13-slim\r\n', 'docker.io', 'library/python', '3.13-slim'],
  ['index.docker.io/owner/name', 'docker.io', 'owner/name', 'latest'],
  [`GHCR.io/a/b/c:v1@${DIGEST}`, 'ghcr.io', 'a/b/c', DIGEST],
  ['localhost:5000/a__b', 'localhost:5000', 'a__b', 'latest'],
])('parses %j', (text, registry, repository, version) => {
  expect(parseImageReference(text)).toEqual({ registry, repository, version });
});

it.each([
  '',
  'Python',
  'a/../b',
  'a?b',
  'https://ghcr.io/a',
  'me:password@ghcr.io/a',
  'a:',
  'a@sha256:1',
  'a'.repeat(600),
])('refuses %j', (text) => {
  expect(parseImageReference(text)).toBeUndefined();
});

it("gives only parts that can't change the meaning of a URL", () => {
  const text = fc.string({ unit: fc.constantFrom('a', 'b.c', '/', '.', '..', ':', '5', '@', '?', '#', '%2f', '-') });
  fc.assert(
    fc.property(text, (each) => {
      const image = parseImageReference(each);
      if (!image) return;
      const path = `/v2/${image.repository}/manifests/${image.version}`;
      expect(new URL(`https://registry.test${path}`).pathname).toBe(path);
    }),
    { ...SEEDED, numRuns: 3000 },
  );
});

it('reads a registry as an operator would write it', () => {
  expect(registrySchema.parse('https://Docker.io/')).toMatchObject({
    name: 'docker.io',
    isSecure: true,
    destination: { host: { text: 'registry-1.docker.io' }, port: 443 },
  });
  expect(registrySchema.parse('http://10.0.0.1:5000')).toMatchObject({ name: '10.0.0.1:5000', isSecure: false });
  expect(['*', 'ghcr.io/owner', ''].map((text) => registrySchema.safeParse(text).success)).toEqual([
    false,
    false,
    false,
  ]);
});
