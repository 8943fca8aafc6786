import { describe, expect, it } from 'vitest';
import {
  DEFAULT_CONFIG,
  isBuiltOnFirstUse,
  isReservedName,
  parseConfig,
  policyOf,
} from '../../../src/core/config/config.js';
import { findLanguage } from '../../../src/core/languages/index.js';
import { planExecution } from '../../../src/core/planning/plan.js';
import { readBuildContext } from '../../../src/worker/images/build-context.js';

const parse = (yaml: string) => parseConfig(yaml, '/etc/f.yaml');
const namesOf = (languages) => languages.map(({ name }) => name);

/** The fields that a test gives replace these, and go on line 6 and after. */
function entry(fields: Record<string, string> = {}, name = 'tcl') {
  const usual = { filename: 'main.tcl', version: '[tclsh]', run: "[tclsh, '{{main}}']" };
  const lines = Object.entries(usual).map(([field, text]) => (field in fields ? '' : `    ${field}: ${text}`));
  const added = Object.entries(fields).map(([field, text]) => `    ${field}: ${text}`);
  return ['languages:', `  ${name}:`, ...lines, ...added, ''].join('\n');
}

function plan(yaml: string, request: object) {
  const config = parse(yaml);
  return planExecution(request, config, policyOf(config, 'default'), () => ({ cpus: 4, memoryMb: 8192 }));
}

describe("an operator's language", () => {
  const TCL = entry({ aliases: '[TclSh]', apt: '[tcl]', limits: '{ memoryMb: 1g }' });

  it.each([
    ['as it is', TCL],
    ['with a BOM and CRLF', `\uFEFF${TCL.replaceAll('\n', '\r\n')}`],
  ])('is planned from a file %s, by its name, its alias or a fence', (_how, yaml) => {
    for (const request of [
      { language: 'tcl', code: 'puts 1' },
      { language: ' TCLSH ', code: 'puts 1' },
      { code: '```tclsh\nputs 1\n```' },
      { code: 'Here:\n```text\nno\n```\n```Tcl\nputs 1\n```', format: 'markdown' },
    ]) {
      expect(plan(yaml, request)).toMatchObject({
        language: { name: 'tcl' },
        template: { name: 'tcl', pool: { min: 0 } },
        limits: { memoryMb: 1024 },
        runArgv: ['tclsh', 'main.tcl'],
      });
    }
  });

  it('is named to a caller who asks for an unknown language, and is built on first use', () => {
    expect(() => plan(TCL, { language: 'cobol', code: '1' })).toThrow(/Use one of: python, .*, sql, tcl\.$/);
    const config = parse(TCL);
    expect(isBuiltOnFirstUse(config.templates.get('tcl'), config)).toBe(true);
    expect(findLanguage('tcl', DEFAULT_CONFIG.languages)).toBeUndefined();
  });

  it('installs its packages as arguments, and then runs its steps', async () => {
    const { recipe } = parse(entry({ apt: '[tcl]', conda: '[tk=8.6]', setup: 'echo done' })).templates.get('tcl');
    const lines = (await readBuildContext(recipe))[0].content.toString().split('\n');
    const commands = lines.filter((line) => line.startsWith('RUN ')).map((line) => JSON.parse(line.slice(4)));
    expect(commands.map((argv) => argv.at(-1))).toEqual(['tcl', 'tk=8.6', 'echo done']);
  });

  it("joins the template that it names, and that template's children", () => {
    const yaml = `${entry({ template: 'tools' })}templates:\n  tools: { apt: [tcl] }\n  more: { from: tools }`;
    const { templates } = parse(yaml);
    expect(templates.has('tcl')).toBe(false);
    expect(namesOf(templates.get('more').languages)).toEqual(['bash', 'tcl']);
    expect(namesOf(parse(entry({ template: 'bash' })).templates.get('bash').languages)).toEqual(['bash', 'tcl']);
  });

  it('can be listed by a template, and its own template can be changed', () => {
    const { templates } = parse(`${TCL}templates:\n  tcl: { apt: [tcllib] }\n  own: { from: tcl, languages: [TCLSH] }`);
    expect(templates.get('tcl').packages.apt).toEqual(['tcl', 'tcllib']);
    expect(namesOf(templates.get('own').languages)).toEqual(['tcl']);
  });

  it('replaces the extra language of its name', () => {
    const yaml = entry({ apt: '[luajit]', run: "[luajit, '{{main}}']" }, 'lua');
    expect(namesOf(parse(yaml).languages).filter((name) => name === 'lua')).toEqual(['lua']);
    expect(plan(yaml, { language: 'lua', code: '' })).toMatchObject({
      runArgv: ['luajit', 'main.tcl'],
      template: { packages: { apt: ['luajit'] } },
    });
  });

  it.each([
    [entry({ run: 'tclsh main.tcl' }), /:6: languages\.tcl\.run: must be a list of arguments/],
    [entry({ run: '[tclsh, {{main}}]' }), /:6: .*Put a placeholder in quotes/],
    [entry({ version: '"8.6"' }), /:6: languages\.tcl\.version: must be a list.*--version\]$/],
    [entry({ version: '[tclsh --version]' }), /:6: languages\.tcl\.version\[0\]: has a space.*comma/],
    [entry({ run: "[tclsh, '{main}']" }), /:6: .*run\[1\]: needs two braces on each side/],
    [entry({ run: "[tclsh, '{{build-dir}}']" }), /:6: .*run\[1\]: has \{\{build-dir\}\}, which is no placeholder/],
    [entry({ build: "[cc, '{{main}}', '&&', strip]" }), /:6: .*build\[2\]: means nothing here, because no shell/],
    [entry({ run: "[bash, -ce, '{{main}}']" }), /:6: .*run\[2\]: has \{\{main\}\} inside an argument or a script/],
    [entry({ run: "[sh, -c, --, '{{main}}']" }), /:6: .*run\[3\]: has \{\{main\}\} inside an argument or a script/],
    [entry({ run: '[]' }), /:6: languages\.tcl\.run: /],
    [entry({ run: "['']" }), /:6: languages\.tcl\.run\[0\]: must name a program/],
    [
      entry({ run: "[tclsh, '{{file}}']" }),
      /:6: languages\.tcl\.run\[1\]: has \{\{file\}\}, which is no placeholder.*main/,
    ],
    [entry({ run: "[sh, -c, 'tclsh {{main}}']" }), /:6: .*run\[2\]: has \{\{main\}\} inside an argument or a script/],
    [entry({ run: "[/bin/bash, -ec, '{{main}}']" }), /:6: .*run\[2\]: has \{\{main\}\} inside an argument or a script/],
    [
      entry({ build: "[cc, '-m{{memoryMb}}']" }),
      /:6: .*build\[1\]: has \{\{memoryMb\}\}, which is no placeholder of build/,
    ],
    [entry({ env: "{ A: '{{main}}' }" }), /:6: languages\.tcl\.env\.A: has \{\{main\}\}/],
    [entry({ filename: '../main.tcl' }), /:6: languages\.tcl\.filename: must be a plain name/],
    [entry({ conda: '[other::tk]' }), /:6: languages\.tcl\.conda\[0\]: is no package of conda-forge/],
    [entry({ aliases: '[t, PY]' }), /:6: languages\.tcl\.aliases\[1\]: already stands for python/],
    [entry({ template: 'tools' }), /:6: languages\.tcl\.template: must be one of: python/],
    [entry({ apt: '[tcl]', template: 'bash' }), /:6: languages\.tcl\.apt: has no effect beside template/],
    [entry({ limits: '{ memoryMb: 1t }' }), /:6: languages\.tcl\.limits\.memoryMb: is above the maximum/],
    [entry({ packages: '[tcl]' }), /:3: languages\.tcl: unknown field "packages"/],
    [entry({}, 'python'), /:3: languages\.python: already stands for python/],
    [entry({}, 'base'), /:3: languages\.base: has the name of a built-in template/],
    [entry({}, 'Tcl'), /:3: .*is no language name/],
    ['languages:\n  tcl:\n    filename: main.tcl\n    version: [tclsh]', /:3: languages\.tcl\.run: /],
  ])('is refused with one line that says where: %#', (yaml, message) => {
    expect(() => parse(yaml)).toThrow(message);
    expect(() => parse(yaml)).toThrow(/^[^\n]*$/);
  });

  it('is not reported again by a template that lists it', () => {
    const yaml = `${entry({ filename: '/' })}templates:\n  own: { from: bash, languages: [tcl] }`;
    expect(() => parse(yaml)).toThrow(/^[^\n]*filename[^\n]*$/);
  });
});

describe("an entry with the name of an extra language's template", () => {
  it('adds packages to it if `from` names it', () => {
    const template = parse('templates: { ruby: { from: ruby, apt: [ruby-nokogiri] } }').templates.get('ruby');
    expect([namesOf(template.languages), template.packages.apt]).toEqual([
      ['ruby', 'bash'],
      ['ruby', 'ruby-nokogiri'],
    ]);
  });

  it('otherwise means what it would under any other name, if it has packages', () => {
    const { templates } = parse('templates: { lua: { apt: [luajit] }, other: { apt: [luajit] } }');
    const other = templates.get('other');
    expect(templates.get('lua')).toEqual({ ...other, name: 'lua', recipe: { ...other.recipe, name: 'lua' } });
    expect(plan('templates: { sql: { pip: [sqlalchemy] } }', { template: 'sql', code: '1' }).language.name).toBe(
      'python',
    );
  });

  it('reserves the name, which callers may otherwise use', () => {
    const config = parse('templates: { ruby: { env: { A: b } } }');
    expect(['ruby', 'php', 'go', 'mine'].map((name) => isReservedName(config, name))).toEqual([
      true,
      false,
      true,
      false,
    ]);
  });
});
