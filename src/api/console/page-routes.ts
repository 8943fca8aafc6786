// Serves the console's files, which `npm run build` puts in dist/console. They are read at each request, so an api
// that nobody looks at holds none of them.
import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import type { FastifyInstance, FastifyReply } from 'fastify';
import { CONSOLE_PATH, FRAME_PATH } from '../../core/contract/console.js';
import { Problem } from '../../core/contract/problems.js';
import { codeOf } from '../../core/system/errors.js';
import { packageFile } from '../../core/system/package-files.js';

const OPTIONS = { schema: { hide: true } };
const ASSET_NAME = /^[\w-]{1,128}\.[a-z0-9]{1,8}$/;
const NONCE_PLACEHOLDER = '{{nonce}}';

const TYPE_BY_EXTENSION: ReadonlyMap<string, string> = new Map([
  ['.js', 'text/javascript; charset=utf-8'],
  ['.css', 'text/css; charset=utf-8'],
  ['.svg', 'image/svg+xml'],
  ['.woff2', 'font/woff2'],
]);

const COMMON_HEADERS = { 'x-content-type-options': 'nosniff', 'referrer-policy': 'same-origin' };

function pagePolicy(nonce: string): string[] {
  return [
    "default-src 'none'",
    // 'self' would be too wide, because this origin also serves files that programs wrote.
    `script-src 'nonce-${nonce}' 'strict-dynamic'`,
    `style-src 'nonce-${nonce}'`,
    // The terminal colours its cells with attributes. These can load nothing that the other lines refuse.
    "style-src-attr 'unsafe-inline'",
    "img-src 'self' blob:",
    "font-src 'self'",
    "connect-src 'self'",
    "frame-src 'self'",
    "frame-ancestors 'none'",
    "base-uri 'none'",
    "form-action 'none'",
    // No text can become markup, even through a mistake in the page's code.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ];
}

/** The frame has an origin of its own. It shows a result in a second frame, which inherits this and may run no script. */
function framePolicy(nonce: string): string[] {
  return [
    'sandbox allow-scripts',
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    "style-src 'unsafe-inline'",
    'img-src data:',
    'font-src data:',
    "frame-ancestors 'self'",
    "base-uri 'none'",
    "form-action 'none'",
  ];
}

/** Returns undefined if there is no such file. */
async function readBuiltFile(path: string): Promise<Buffer | undefined> {
  return readFile(packageFile(`dist/console/${path}`)).catch((error: unknown) => {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  });
}

async function requireBuiltFile(path: string): Promise<Buffer> {
  const content = await readBuiltFile(path);
  if (!content) throw new Problem('not_found', 'The console has not been built. Run: npm run build');
  return content;
}

async function sendPage(name: string, policy: typeof pagePolicy, reply: FastifyReply): Promise<FastifyReply> {
  const template = await requireBuiltFile(name);
  const nonce = randomBytes(16).toString('base64');
  return reply
    .headers({ ...COMMON_HEADERS, 'cache-control': 'no-store', 'content-security-policy': policy(nonce).join('; ') })
    .type('text/html; charset=utf-8')
    .send(template.toString().replaceAll(NONCE_PLACEHOLDER, nonce));
}

async function sendAsset(name: string, reply: FastifyReply): Promise<FastifyReply> {
  const type = ASSET_NAME.test(name) ? TYPE_BY_EXTENSION.get(extname(name)) : undefined;
  const takesGzip = /\bgzip\b(?! *; *q=0(\.0*)? *(,|$))/.test(reply.request.headers['accept-encoding'] ?? '');
  const compressed = type && takesGzip ? await readBuiltFile(`assets/${name}.gz`) : undefined;
  const content = compressed ?? (type ? await readBuiltFile(`assets/${name}`) : undefined);
  if (!type || !content) throw new Problem('not_found', 'The console has no such file. Load its page again.');
  if (compressed) reply.header('content-encoding', 'gzip');
  // An asset's name has a hash of its content.
  const caching = { 'cache-control': 'public, max-age=31536000, immutable', vary: 'accept-encoding' };
  return reply
    .headers({ ...COMMON_HEADERS, ...caching })
    .type(type)
    .send(content);
}

export function registerPageRoutes(app: FastifyInstance): void {
  // Every screen has the same page, which reads its own URL.
  for (const url of [CONSOLE_PATH, `${CONSOLE_PATH}/*`]) {
    app.get(url, OPTIONS, (_request, reply) => {
      reply.headers({ 'x-frame-options': 'DENY', 'cross-origin-opener-policy': 'same-origin' });
      return sendPage('index.html', pagePolicy, reply);
    });
  }
  app.get(FRAME_PATH, OPTIONS, (_request, reply) => sendPage('frame.html', framePolicy, reply));
  app.get<{ Params: { name: string } }>(`${CONSOLE_PATH}/assets/:name`, OPTIONS, ({ params }, reply) =>
    sendAsset(params.name, reply),
  );
  app.get(`${CONSOLE_PATH}/licenses.txt`, OPTIONS, async (_request, reply) => {
    const content = await requireBuiltFile('licenses.txt');
    return reply.headers(COMMON_HEADERS).type('text/plain; charset=utf-8').send(content);
  });
}
