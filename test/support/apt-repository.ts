// A Debian repository that a test serves. Its packages are put together here, so no tool of Debian's is needed.
import { createHash } from 'node:crypto';
import { onTestFinished } from 'vitest';
import { MockHosts } from './mock-hosts.js';
import { folder, tarOf } from './tar.js';

function arMember(name: string, content: Buffer) {
  const header = `${name.padEnd(16)}${'0'.padEnd(12)}0     0     100644  ${String(content.length).padEnd(10)}\`\n`;
  return Buffer.concat([Buffer.from(header), content, Buffer.from(content.length % 2 ? '\n' : '')]);
}

/** Like many real packages, this one makes an account. Its one program prints the package's name. */
async function packageOf(name: string) {
  const control = `Package: ${name}\nVersion: 1.0\nArchitecture: all\nMaintainer: Tests <tests@example.com>\nDescription: Says its name\n`;
  const postinst = `#!/bin/sh -e\nuseradd --system ${name}\nchown ${name} /usr/bin/${name}\n`;
  const program = { name: `./usr/bin/${name}`, mode: 0o755, content: `#!/bin/sh\necho ${name}\n` };
  const content = Buffer.concat([
    Buffer.from('!<arch>\n'),
    arMember('debian-binary', Buffer.from('2.0\n')),
    arMember(
      'control.tar',
      await tarOf([
        { name: './control', content: control },
        { name: './postinst', mode: 0o755, content: postinst },
      ]),
    ),
    arMember('data.tar', await tarOf([folder('./usr/'), folder('./usr/bin/'), program])),
  ]);
  const hash = createHash('sha256').update(content).digest('hex');
  return { name, content, stanza: `${control}Filename: ${name}.deb\nSize: ${content.length}\nSHA256: ${hash}\n` };
}

/** The repository lasts for one test. */
export async function serveAptRepository(...names: string[]) {
  const mock = await new MockHosts().start();
  onTestFinished(() => mock.close());
  const packages = await Promise.all(names.map(packageOf));
  for (const { name, content } of packages)
    mock.files.set(`/debian/${name}.deb`, { type: 'application/octet-stream', content });
  mock.files.set('/debian/Packages', { type: 'text/plain', content: packages.map(({ stanza }) => stanza).join('\n') });
  const host = `open.mock.test:${mock.httpPort}`;
  const source = `deb [trusted=yes] http://${host}/debian ./`;
  return {
    mock,
    source,
    /** This section of the config file, and these grants of a key's, let the key reach it. */
    egress: { addresses: { 'open.mock.test': '127.0.0.1' } },
    grants: { hosts: [host], privateRanges: ['127.0.0.1'] },
    /** This command makes it the only repository. */
    useCommand: `sudo rm -rf /etc/apt/sources.list.d/*; echo '${source}' | sudo tee /etc/apt/sources.list`,
  };
}
