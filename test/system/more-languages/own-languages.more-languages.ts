// The manual's example of an operator's languages, whose images are built from Debian's packages at their first use.
import { expect, it } from 'vitest';
import { NO_POOL, useServer } from '../../support/deployment.js';
import { blocks } from '../../support/doc-pages.js';

const FIRST_USE_MS = 900_000;
const [example] = blocks('docs/languages.md', 'yaml');
const server = useServer({ config: `${NO_POOL}\n${example}` });

it.each([
  ['tclsh', 'puts [expr {6 * 7}]'],
  ['cobol', 'IDENTIFICATION DIVISION.\nPROGRAM-ID. ANSWER.\nPROCEDURE DIVISION.\nDISPLAY "42".\nSTOP RUN.\n'],
])('runs %s', { timeout: FIRST_USE_MS }, async (language, code) => {
  const execution = await server.client.runPatiently({ language, code, queueTimeoutMs: FIRST_USE_MS });
  expect(execution).toMatchObject({ status: 'succeeded', stdout: '42\n' });
});
