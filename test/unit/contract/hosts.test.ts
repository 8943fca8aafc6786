import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { isPublicAddress, isWithinPrivateRange } from '../../../src/core/contract/addresses.js';
import {
  findMatchingRule,
  intersectRule,
  parseHostRule,
  parseHostRules,
} from '../../../src/core/contract/host-rules.js';
import { parseAddress, parseDestination, parseHost } from '../../../src/core/contract/hosts.js';
import { SEEDED } from '../../support/property.js';

const pieces = [
  'a',
  'B',
  'example',
  '.',
  '.',
  '-',
  '_',
  '0',
  '1',
  '127',
  '0x7f',
  'ffff',
  ':',
  '::',
  '[',
  ']',
  '/',
  '8',
  '*',
  '*.',
];
const unusualPieces = ['\0', '\t', ' ', '%2e', '@', '#', '\\', 'ü', 'ß', '。', '\u00ad', '①', 'K', 'xn--', '\ud800'];
const garbled = fc
  .array(fc.constantFrom(...pieces, ...pieces, ...unusualPieces), { maxLength: 7 })
  .map((all) => all.join(''));
const MANY_RUNS = { ...SEEDED, numRuns: 5000 };

describe('a host', () => {
  it.each([
    ['API.Example.COM.', 'api.example.com'],
    ['bücher.example', 'xn--bcher-kva.example'],
    ['ｅxample。com', 'example.com'],
    ['0x7f.1', '127.0.0.1'],
    ['2130706433', '127.0.0.1'],
    ['0177.0.0.1.', '127.0.0.1'],
    ['[::FFFF:127.0.0.1]', '127.0.0.1'],
    ['[0:0:0:0:0:ffff:a9fe:a9fe]', '169.254.169.254'],
    ['[::127.0.0.1]', '[::7f00:1]'],
    ['[2001:DB8:0::1]', '[2001:db8::1]'],
  ])('%j is %s', (input, text) => expect(parseHost(input)?.text).toBe(text));

  it.each([
    '',
    '.',
    'a..b',
    'a.b..',
    'evil.test\0.example.com',
    'exa\tmple.com',
    'a b',
    'a%2eb',
    'a@b',
    'a/b',
    'a\\b',
    'a#b',
    '::1',
    '[fe80::1%eth0]',
    '[a.b]',
    '1.2.3.4.5',
    '256.0.0.1',
    '*.a',
    `${'a'.repeat(64)}.com`,
    'a.'.repeat(130),
  ])('%j is invalid', (input) => expect(parseHost(input)).toBeUndefined());

  it('has one spelling, which a URL parser reads the same', () =>
    fc.assert(
      fc.property(
        fc.oneof(
          garbled,
          fc.ipV4Extended(),
          fc.ipV6().map((each) => `[${each}]`),
          fc.string(),
        ),
        (input) => {
          const host = parseHost(input);
          if (!host) return;
          expect(parseHost(host.text)).toEqual(host);
          expect(new URL(`http://${host.text}/`).hostname).toBe(host.text);
          expect(host.text).toMatch(host.address ? /^[\d.]+$|^\[[\da-f:]+\]$/ : /^[\w.-]+$/);
        },
      ),
      MANY_RUNS,
    ));
});

describe('a rule', () => {
  const matching = (rules: string[], authority: string) =>
    findMatchingRule(parseHostRules(rules), parseDestination(authority))?.text;

  it.each([
    [
      'example.com',
      ['example.com:80', 'EXAMPLE.com.:443'],
      ['example.com:22', 'a.example.com:443', 'example.com.evil.test:443'],
    ],
    ['*.example.com', ['a.example.com:443', 'a.b.example.com:80'], ['example.com:443', 'badexample.com:443']],
    ['example.com:8443', ['example.com:8443'], ['example.com:443']],
    ['10.1.0.0/16:5432', ['10.1.2.3:5432', '[::ffff:10.1.2.3]:5432'], ['10.2.0.0:5432', '10.1.2.3:443']],
    ['[2001:db8::]/32', ['[2001:db8:1::1]:443'], ['[2001:db9::]:443', '32.1.13.184:443']],
    ['*', ['example.com:443', '192.0.2.1:80'], ['example.com:25']],
  ])('%s matches what it should', (rule, matches, nonMatches) => {
    expect([...matches, ...nonMatches].map((each) => matching([rule], each))).toEqual([
      ...matches.map(() => rule),
      ...nonMatches.map(() => undefined),
    ]);
  });

  it('is the narrowest of those that match', () => {
    const rules = ['*', '*.example.com', '*.b.example.com', 'a.b.example.com'];
    expect(
      ['x.test', 'b.example.com', 'c.b.example.com', 'a.b.example.com'].map((host) => matching(rules, `${host}:80`)),
    ).toEqual(rules);
  });

  it.each([
    '',
    'a*.com',
    '*.*.com',
    '*.10.0.0.1',
    'https://a.com',
    'a.com/x',
    'a.com/8',
    'a.com:0',
    'a.com:65536',
    '10.0.0.0/33',
    'a.com:',
  ])('%j is invalid', (text) => expect(parseHostRule(text)).toBeUndefined());

  it('reads its own text as itself', () =>
    fc.assert(
      fc.property(garbled, (input) => {
        const rule = parseHostRule(input);
        if (rule) expect(parseHostRule(rule.text)).toEqual(rule);
      }),
      MANY_RUNS,
    ));

  it('matches nothing outside the rules that it was intersected with', () => {
    const name = fc.constantFrom('a.test', 'b.a.test', 'c.b.a.test', 'ba.test', '10.0.0.1', '10.0.1.1', '[::1]');
    const hosts = fc.oneof(name, fc.constantFrom('*', '*.test', '*.a.test', '*.b.a.test', '10.0.0.0/8', '10.0.0.0/24'));
    const rule = fc
      .tuple(hosts, fc.constantFrom('', '', ':80', ':443', ':22'))
      .map((parts) => parseHostRule(parts.join('')));
    let granted = 0;
    fc.assert(
      fc.property(
        fc.array(rule, { maxLength: 4 }),
        rule,
        name,
        fc.constantFrom(22, 80, 443),
        (allowed, requested, host, port) => {
          const narrowed = intersectRule(allowed, requested);
          const destination = parseDestination(`${host}:${port}`);
          if (!narrowed || !findMatchingRule([narrowed], destination)) return;
          granted++;
          expect([findMatchingRule(allowed, destination), findMatchingRule([requested], destination)]).not.toContain(
            undefined,
          );
        },
      ),
      MANY_RUNS,
    );
    expect(granted).toBeGreaterThan(50);
  });
});

describe('an address', () => {
  it.each([
    '0.0.0.0',
    '0.1.2.3',
    '10.0.0.1',
    '34.118.224.1',
    '100.100.100.200',
    '127.8.8.8',
    '168.63.129.16',
    '169.254.169.254',
    '172.31.0.1',
    '192.0.0.192',
    '192.168.0.1',
    '198.18.0.1',
    '203.0.113.1',
    '224.0.0.1',
    '240.0.0.1',
    '255.255.255.255',
    '::',
    '::1',
    '::127.0.0.1',
    '::ffff:10.0.0.1',
    '::ffff:0:10.0.0.1',
    '64:ff9b::a00:1',
    '64:ff9b:1::1',
    '2002:a00:1::',
    '2001::1',
    '2001:db8::1',
    'fd00:ec2::254',
    'fe80::1',
    'fec0::1',
    'ff02::1',
  ])('%s is not public', (text) => expect(isPublicAddress(parseAddress(text))).toBe(false));

  it.each(['93.184.215.14', '172.32.0.1', '::ffff:93.184.215.14', '2606:2800::1'])('%s is public', (text) =>
    expect(isPublicAddress(parseAddress(text))).toBe(true),
  );

  it('range counts as private only if all of it is', () => {
    const ranges = [
      '10.0.0.0/8',
      '127.0.0.1',
      'fc00::/7',
      '0.0.0.0/0',
      '0.0.0.0/1',
      '10.0.0.0/7',
      '::/0',
      '93.184.215.14',
    ];
    expect(ranges.filter((text) => isWithinPrivateRange(parseHostRule(text).hosts))).toEqual(ranges.slice(0, 3));
  });
});
