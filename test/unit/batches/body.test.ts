import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { BatchBody } from '../../../src/api/batches/batch-body.js';
import { Problem } from '../../../src/core/contract/problems.js';
import { LineWriter } from '../../../src/core/store/batch-files.js';
import { all } from '../../support/client.js';
import { bytes, cut, cutSizes, SEEDED } from '../../support/property.js';

const LIMITS = { maxItemBytes: 10_000, maxBytes: 10_000_000 };

function bodyOf(limits = LIMITS) {
  const stored = new Map<string, Buffer>();
  const objects = { put: async (key, content) => void stored.set(key, content), read: async (key) => stored.get(key) };
  return new BatchBody(limits, new LineWriter(objects as never, () => String(stored.size)));
}

async function read(text: string | Buffer, sizes = [1 << 16], limits = LIMITS) {
  const body = bodyOf(limits);
  async function* chunks() {
    yield* cut(Buffer.from(text), sizes);
  }
  const items = await all(body.items(chunks()));
  return { values: items.map(({ value }) => value), labels: items.map(({ label }) => label), options: body.options };
}

const awkwardText = fc.string({ unit: fc.constantFrom(...'"\\{}[],:\n\r é😀\uFEFF', 'executions'), maxLength: 8 });
const items = fc.array(
  fc.record(
    {
      code: awkwardText,
      args: fc.array(awkwardText, { maxLength: 2 }),
      env: fc.record({ A: awkwardText }, { noNullPrototype: true }),
    },
    { noNullPrototype: true },
  ),
  { minLength: 1, maxLength: 5 },
);

describe('however it is saved and cut', () => {
  it('reads JSON Lines, and numbers the lines as an editor does', async () => {
    const style = fc.record({
      bom: fc.constantFrom('', '\uFEFF'),
      end: fc.constantFrom('\n', '\r\n'),
      blanks: fc.nat(2),
      hasLastEnd: fc.boolean(),
    });
    const property = fc.asyncProperty(
      items,
      style,
      cutSizes,
      async (values, { bom, end, blanks, hasLastEnd }, sizes) => {
        const gap = ` \t${end}`.repeat(blanks);
        const text = bom + values.map((value) => gap + JSON.stringify(value)).join(end) + (hasLastEnd ? end + gap : '');
        const got = await read(text, sizes);
        expect(got.values).toEqual(values);
        expect(got.labels).toEqual(
          values.map((_, index) => `Line ${(index + 1) * (blanks + 1)} (executions[${index}])`),
        );
      },
    );
    await fc.assert(property, SEEDED);
  });

  it('reads an object with its fields in any order, or an array', async () => {
    const fields = fc.shuffledSubarray(['defaults', 'executions', 'metadata'], { minLength: 3 });
    const property = fc.asyncProperty(
      items,
      fields,
      awkwardText,
      fc.nat(2),
      cutSizes,
      async (values, order, text, indent, sizes) => {
        const whole = { defaults: { stdin: text }, executions: values, metadata: { executions: text } };
        const save = (value: unknown) => `\uFEFF${JSON.stringify(value, null, indent).replaceAll('\n', '\r\n')}\r\n`;
        const got = await read(save(Object.fromEntries(order.map((name) => [name, whole[name]]))), sizes);
        expect(got.values).toEqual(values.map((value) => ({ stdin: text, ...value })));
        expect(got.options.metadata).toEqual(whole.metadata);
        expect((await read(save(values), sizes)).values).toEqual(values);
      },
    );
    await fc.assert(property, SEEDED);
  });

  it('takes a damaged object only if JSON.parse does, and then gives the same executions', async () => {
    const noise = fc.oneof(
      bytes({ maxLength: 2 }),
      awkwardText.map((text) => Buffer.from(text.replaceAll('\uFEFF', ''))),
    );
    const property = fc.asyncProperty(
      items,
      fc.nat(),
      fc.nat(2),
      noise,
      cutSizes,
      async (values, at, dropped, added, sizes) => {
        const whole = Buffer.from(JSON.stringify({ executions: values }));
        const offset = '{"executions":['.length + (at % (whole.length - '{"executions":['.length));
        const damaged = Buffer.concat([whole.subarray(0, offset), added, whole.subarray(offset + dropped)]);
        const got = await read(damaged, sizes).catch((error) => void expect(error).toBeInstanceOf(Problem));
        if (got) expect(got.values).toEqual(JSON.parse(damaged.toString()).executions);
      },
    );
    await fc.assert(property, { ...SEEDED, numRuns: 2000 });
  });
});

it('merges limits, env and metadata with the defaults, replaces the rest, and takes null for absent', async () => {
  const defaults = { language: 'bash', args: ['a'], stdin: 'in', limits: { cpuMs: 1, pids: 9 }, env: { A: '1' } };
  const item = { args: ['b'], stdin: null, limits: { cpuMs: 2, pids: null }, env: { B: '2' } };
  const { values } = await read(`${JSON.stringify({ batch: { defaults } })}\n${JSON.stringify(item)}`);
  expect(values).toEqual([{ ...defaults, args: ['b'], limits: { cpuMs: 2, pids: 9 }, env: { A: '1', B: '2' } }]);
});

it('applies defaults that follow more executions than it keeps in memory', async () => {
  const executions = Array.from({ length: 700 }, (_, index) => ({ code: String(index) }));
  const { values } = await read(JSON.stringify({ executions, defaults: { language: 'bash' } }));
  expect(values).toEqual(executions.map((each) => ({ ...each, language: 'bash' })));
});

it('gives a large line a file of its own, so that reading its neighbours is cheap', async () => {
  const writer = new LineWriter({ put: async () => {} } as never, () => '');
  for (const line of ['a', 'b', 'x'.repeat(300_000), 'c']) await writer.add(line);
  await writer.flush();
  expect(writer.files.map(({ first, count }) => [first, count])).toEqual([
    [0, 2],
    [2, 1],
    [3, 1],
  ]);
});

it.each([
  ['', 'executions: there are none'],
  ['\uFEFF\r\n \r\n', 'executions: there are none'],
  ['{"executions": []}', 'executions: there are none'],
  ['{"executions": {}}', 'executions: must be an array'],
  ['{}\n\n{"code": "a\n{}', 'Line 3 (executions[1]) is not valid JSON'],
  ['{"code": "a\n{}', 'Line 1 (executions[0]) is not valid JSON'],
  ['{"code": 1\n{}\n{}', 'Line 1 (executions[0]) is not valid JSON'],
  ['{} {}', 'Line 1 (executions[0]) is not valid JSON'],
  ['{"executions": [\n{},\n{"a": },\n{}]}', 'Line 3 (executions[1]) is not valid JSON'],
  ['{"executions": [{},\n]}', 'stray "]" on line 2'],
  ['{"executions": [{}, {}', 'before its list of executions is closed'],
  ['{"executions": [{}]} {}', 'The body is not valid JSON'],
  ['{"executions": [{}], "executions": [{}]}', 'executions: is given twice'],
  ['{"defaults": {}, "executions": [{}], "defaults": {"stdin": ""}}', 'defaults: is given twice'],
  ['{"default": {}, "executions": [{}]}', 'Did you mean "defaults"?'],
  ['{"batch": {"retentionMs": 1}}\n{}', 'batch.retentionMs: must be at least 1000'],
  [Buffer.from('\uFEFF{}', 'utf16le'), 'UTF-16'],
  [Buffer.from('{}\n{"code": "\xe9"}', 'latin1'), 'Line 2 (executions[1]) is not valid UTF-8'],
  [`{}\n"${'x'.repeat(10_000)}"`, 'Line 2 begins a value of over 10000 bytes'],
])('names the fault in body %#', async (text, message) => {
  await expect(read(text)).rejects.toThrow(message);
});

it.each([
  ['executions', '{}\n', LIMITS, 'Line 100001 (executions[100000]): a batch may have 100000'],
  ['bytes', '\n', { ...LIMITS, maxBytes: 100_000 }, 'The batch is over 100000 bytes'],
])('stops reading an endless body at its limit on %s', async (_what, line, limits, message) => {
  async function* endless() {
    for (;;) yield Buffer.from(line.repeat(1000));
  }
  await expect(all(bodyOf(limits).items(endless()))).rejects.toThrow(message);
});

it('counts the defaults for each execution, wherever they stand', async () => {
  const defaults = { stdin: 'x'.repeat(1000) };
  const executions = Array(100).fill({});
  for (const body of [
    { defaults, executions },
    { executions, defaults },
  ]) {
    await expect(read(JSON.stringify(body), undefined, { ...LIMITS, maxBytes: 50_000 })).rejects.toThrow(
      'over 50000 bytes',
    );
  }
});
