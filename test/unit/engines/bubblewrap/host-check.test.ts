import { existsSync } from 'node:fs';
import { expect, it } from 'vitest';
import { packageFile } from '../../../../src/core/system/package-files.js';
import { hostProgramArguments } from '../../../../src/worker/engines/bubblewrap/arguments.js';
import { checkStackLimit, explainBwrapFailure } from '../../../../src/worker/engines/bubblewrap/host-check.js';

it.each([
  [
    { 'kernel.apparmor_restrict_unprivileged_userns': '1' },
    'setting up uid map: Permission denied',
    'deploy/apparmor/fumehood-bwrap',
  ],
  [{ 'user.max_user_namespaces': '0' }, 'No space left on device', 'user.max_user_namespaces='],
  [{ 'kernel.unprivileged_userns_clone': '0' }, 'No permissions', 'unprivileged_userns_clone=1'],
  [{ 'kernel.apparmor_restrict_unprivileged_userns': '1' }, 'Unknown option --disable-userns', '0.8 or later'],
  [{ 'kernel.apparmor_restrict_unprivileged_userns': '0' }, "Can't mount proc", 'docs/worker-image.md'],
])('gives the remedy for a host with %j, where bwrap says "%s"', (settings, stderr, expectedRemedy) => {
  const { reason, remedy } = explainBwrapFailure(stderr, (name) => settings[name]);
  expect([reason, remedy]).toEqual([expect.stringContaining(stderr), expect.stringContaining(expectedRemedy)]);
  for (const [path] of remedy.matchAll(/deploy\/\S+/g)) expect(existsSync(packageFile(path))).toBe(true);
});

it("refuses a hard limit on the stack that is below a program's maximum", () => {
  const limits = (hard: string) =>
    `Max data size  1  1  bytes\nMax stack size            8388608              ${hard}  bytes\n`;
  expect(() => checkStackLimit(limits('unlimited'))).not.toThrow();
  expect(() => checkStackLimit(limits(String(2 ** 30)))).not.toThrow();
  expect(() => checkStackLimit(limits('8388608'))).toThrow('is 8 MiB');
});

it.each([
  ['/usr/bin/bwrap', []],
  ['/bin/bwrap', ['/bin/bwrap']],
  ['/opt/tools/bin/bwrap', ['/opt/tools']],
  ['/home/linuxbrew/.linuxbrew/Cellar/bubblewrap/1/bin/bwrap', ['/home/linuxbrew']],
])("binds for %s only the system's programs and its own", (program, own) => {
  const paths = new Set(hostProgramArguments(program).filter((argument) => argument.startsWith('/')));
  expect([...paths]).toEqual(['/usr', '/bin', '/lib', '/lib64', '/etc/ld.so.cache', ...own]);
});
