// `fumehood templates`, with an image from a real registry.
import { expect } from 'vitest';
import { builtImages, until } from '../../support/deployment.js';
import { blocks } from '../../support/doc-pages.js';
import { docker } from '../../support/docker.js';
import { stdoutOf } from '../../support/e2b.js';
import { startRegistry } from '../../support/registry.js';
import { it, startBuildFleet } from './build-fleet.js';

it('builds from a Dockerfile and from YAML, and lists, shows and deletes what it built', {
  timeout: 400_000,
}, async () => {
  const registry = await startRegistry();
  const grants = { registries: [`http://${registry}`], privateRanges: ['127.0.0.1'] };
  const fleet = await startBuildFleet({ templates: ['python'], config: { keys: { default: grants } } });
  const templates = (...args: string[]) =>
    fleet.deployment.cli(['templates', ...args], { FUMEHOOD_URL: fleet.api.url });

  // The image is like a public one: it has no account called user, and its second layer removes a file.
  const image = `${registry}/team/tool:v1`;
  const publicImage = `FROM ${builtImages().templates.bash.digest}\nRUN rm /usr/bin/jq && sed -i s/^user:/nobody:/ /etc/passwd /etc/group\nENV PATH=/opt/tool:$PATH EDITION=public`;
  await docker('build', '--network=none', `--tag=${image}`, fleet.folderWith({ Dockerfile: publicImage }));
  await until('the registry', () => docker('push', image).catch(() => ''));
  await docker('rmi', image);

  const dockerfile = `\uFEFFARG TAG=latest
FROM ${registry}/team/tool:\${TAG}
ARG SECRET
ENV GREETING="hello $EDITION" \\
    # A comment may stand here.
    PRICE='$5'
WORKDIR /srv/app
COPY --chmod=755 bin/*.sh /opt/tool/
COPY . .
RUN ["sh", "-c", "echo $SECRET $HOME | wc -w >count"]
USER app
RUN chown -R app:app . && chown user count
CMD ["greet.sh"]
`.replaceAll('\n', '\r\n');
  const folder = fleet.folderWith({
    Dockerfile: dockerfile,
    '.dockerignore': '.env\r\nbin\r\n!bin/greet.sh\r\n',
    '.env': 'never',
    'bin/greet.sh': 'echo $GREETING $PRICE [$SECRET]',
    'bin/ignored.sh': '',
  });
  const missing = await templates('build', 'tool', folder);
  expect(missing).toMatchObject({ code: 1, stderr: expect.stringContaining('has no such image') });
  const built = await templates('build', 'tool', folder, '--build-arg', 'TAG=v1', '--build-arg', 'SECRET=hidden');
  expect(built).toMatchObject({
    code: 0,
    stdout: 'tool\n',
    stderr: expect.stringMatching(/CMD has no effect.*Pulling layer 1.*Step 10 of 10.*Ready/s),
  });
  const look = 'greet.sh; whoami; cat /srv/app/count; ls -A /opt/tool /srv/app | xargs; command -v jq || echo none';
  const expected =
    'hello public $5 []\nuser\n2\n/opt/tool: greet.sh /srv/app: .dockerignore Dockerfile bin count\nnone\n';
  expect(await stdoutOf(await fleet.create({ template: 'tool' }), `${look}; touch made; pwd`)).toBe(
    `${expected}/srv/app\n`,
  );
  expect(await fleet.client.run({ template: 'tool', code: look })).toMatchObject({ stdout: expected });

  const yaml = blocks('docs/builds.md', 'yml')[0]
    .replace('from: base', 'from: python')
    .replace(/^(apt|pip):.*\n/gm, '');
  const site = fleet.folderWith({ 'template.yml': yaml, 'www/index.html': 'Hello' });
  expect(await templates('build', 'site', site)).toMatchObject({ code: 0 });
  const fetchPage =
    'python3 -c "import urllib.request as u; print(u.urlopen(\'http://localhost:8000\').read())"; echo $SITE_NAME';
  expect(await stdoutOf(await fleet.create({ template: 'site' }), fetchPage)).toBe("b'Hello'\nExample\n");

  expect((await templates('list')).stdout).toMatch(/^NAME .*\nsite +default +\d+ MiB +ready .*\ntool +default /);
  expect(await templates('logs', 'tool')).toMatchObject({ code: 0, stdout: expect.stringContaining('ENV SECRET\n') });
  expect(await templates('delete', 'tool', 'site')).toMatchObject({ code: 0, stdout: 'tool\nsite\n' });
  expect(await templates('logs', 'tool')).toMatchObject({ code: 1, stderr: expect.stringContaining('does not exist') });
});
