import { expect, it } from 'vitest';
import { sandboxHomeOf } from '../../../src/core/config/built-template.js';
import { findDenyingPathPattern } from '../../../src/core/policy/paths.js';

it.each([
  [[], true, '/root'],
  [['/root'], false, '/root'],
  [[], false, '/home/user'],
])("gives a sandbox its last user's home only if that is writable, case %#", (folders, hasRoot, home) => {
  expect(sandboxHomeOf({ user: 'root', folders }, hasRoot)).toBe(home);
});

it("applies a key's rules for ~ to that home too", () => {
  const rules = { allow: [], deny: ['~/keys'] };
  const paths = ['/root/keys', '/home/user/keys', '/srv/keys'];
  expect(paths.map((path) => findDenyingPathPattern(path, rules, '/root'))).toEqual([paths[0], paths[1], undefined]);
});
