// Lua reports a missing include or a misspelt name only when the line runs, so these tests read every script.
import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { KEY_PREFIX, redisChannels, redisKeys } from '../../../src/core/store/keyspace.js';
import { assembleScript } from '../../../src/core/store/lua-script.js';

const LUA_FOLDER = 'src/core/store/lua';
const KEYWORDS = 'and break do else elseif end false for function if in local nil not or return then true while';
const GLOBALS = 'ARGV cjson ipairs math pairs redis string table tonumber type unpack';

const luaFiles = readdirSync(LUA_FOLDER, { recursive: true, encoding: 'utf8' }).filter((path) => path.endsWith('.lua'));
const scriptNames = luaFiles.filter((path) => !path.startsWith('includes/')).map((path) => path.replace('.lua', ''));

function readLua(path: string) {
  return readFileSync(`${LUA_FOLDER}/${path}`, 'utf8');
}

function firstGroups(text: string, pattern: RegExp) {
  return new Set([...text.matchAll(pattern)].map((match) => match[1]));
}

/** This ignores scopes: it finds the names that no earlier line declares at all. */
function undeclaredNames(lua: string) {
  const declared = new Set(`${KEYWORDS} ${GLOBALS}`.split(' '));
  const undeclared = [];
  for (const line of lua.replace(/'[^'\n]*'|--.*/g, ' ').split('\n')) {
    for (const [, names] of line.matchAll(/\b(?:local function|function|local|for)\b([\w, (.]+?)(?:=|\bin\b|\)|$)/g)) {
      for (const name of names.match(/\w+/g) ?? []) declared.add(name);
    }
    const withoutFields = line.replace(/(?<!\.)[.:]\w+|(?<=^ *|[{,] )\w+ = /g, ' ');
    undeclared.push(...(withoutFields.match(/\b[A-Za-z_]\w*/g) ?? []).filter((name) => !declared.has(name)));
  }
  return undeclared;
}

describe.each(scriptNames)('%s', (name) => {
  const lua = assembleScript(name);

  it('uses only names that it declares or includes', () => {
    expect(undeclaredNames(lua)).toEqual([]);
  });

  it('uses only keys and channels of the keyspace', () => {
    for (const key of firstGroups(lua, /\bredisKeys\.(\w+)/g)) expect(redisKeys).toHaveProperty(key);
    for (const channel of firstGroups(lua, /\bredisChannels\.(\w+)/g)) expect(redisChannels).toHaveProperty(channel);
  });

  it('has a header that gives its reply and exactly the arguments that it reads', () => {
    const header = /^-- Arguments:(.*?)^-- Reply:/ms.exec(readLua(`${name}.lua`))?.[1];
    expect(header).toBeDefined();
    expect(firstGroups(header, /^-- {3}(\w+)/gm)).toEqual(firstGroups(lua, /\bargs\.(\w+)/g));
  });
});

it('spells out no key in Lua', () => {
  for (const path of luaFiles) expect(readLua(path), path).not.toContain(KEY_PREFIX);
});

it('gives a script each include once, and only the keys that it uses', () => {
  expect(assembleScript('attempts/finish').match(/local function getField\(/g)).toHaveLength(1);
  expect(assembleScript('workers/list').match(/fumehood:[^']*/g)).toEqual(['fumehood:worker:', 'fumehood:workers']);
});
