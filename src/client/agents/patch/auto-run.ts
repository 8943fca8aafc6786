// The files that a tool runs or obeys without being asked to, once they are in a checkout. The list helps a reviewer,
// and can't be complete: any source file runs once the tests or the build do.
import picomatch from 'picomatch';

/** Each pattern matches at any depth, and in any letter case. */
const PATTERNS_BY_WARNING: Record<string, string> = {
  'git or a hook manager acts on it':
    '.gitattributes .gitmodules .gitconfig .lfsconfig .husky/** .githooks/** .pre-commit-config.yaml ' +
    '{.,}lefthook*.{yml,yaml,toml,json} .lintstagedrc*',
  'it can make its folder a git repository, whose config a shell prompt would obey': 'HEAD',
  'a shell acts on it when you enter the folder': '.envrc .env .env.* {.,}mise*.toml .tool-versions .autoenv* .rvmrc',
  'an editor acts on it when you open the folder':
    '.vscode/** *.code-workspace .idea/** .zed/** .devcontainer/** .devcontainer.json .exrc .nvim.lua .vimrc ' +
    '.dir-locals.el .eslintrc* .prettierrc* .gdbinit .lldbinit .Rprofile',
  'a coding agent obeys it':
    '.claude/** .codex/** .cursor/** .gemini/** .opencode/** .pi/** .agents/** .mcp.json opencode.json{,c} ' +
    '.cursorrules .aider* AGENTS.md CLAUDE.md GEMINI.md .github/copilot-instructions.md',
  'CI runs it':
    '.github/{workflows,actions}/** .{gitea,forgejo}/workflows/** .gitlab-ci.yml .circleci/** .buildkite/** ' +
    '.travis.yml azure-pipelines.yml bitbucket-pipelines.yml Jenkinsfile',
  'a package manager runs it, or installs what it names':
    'package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-{lock,workspace}.yaml bun.lock{,b} bunfig.toml ' +
    '.npmrc .yarnrc* .yarn/** .pnpmfile.* binding.gyp node_modules/** setup.{py,cfg} pyproject.toml requirements*.txt ' +
    '{uv,poetry}.lock Pipfile* Gemfile* *.gemspec Cargo.{toml,lock} .cargo/** go.{mod,work} composer.{json,lock} ' +
    '{flake,shell,default}.nix',
  'a build tool or a test runner runs it':
    '{GNU,}makefile justfile Rakefile Taskfile.yml CMakeLists.txt build.rs *.gradle{,.kts} gradle/wrapper/** gradlew ' +
    'pom.xml .mvn/** mvnw *.{csproj,props,targets} *.config.{js,cjs,mjs,ts,cts,mts} conftest.py noxfile.py tox.ini ' +
    'Dockerfile {docker-,}compose*.{yml,yaml} Vagrantfile',
  'Python runs it as it starts': '*.pth {site,user}customize.py',
};

const MATCHERS = Object.entries(PATTERNS_BY_WARNING).map(([warning, patterns]) => ({
  warning,
  matches: picomatch(
    patterns.split(' ').map((pattern) => `**/${pattern}`),
    { dot: true, nocase: true },
  ),
}));

/** Returns who acts on the file, as a clause, or undefined if no known tool does. */
export function describeAutoRun(path: string): string | undefined {
  // A glob's stars match no line break.
  const plainPath = path.replace(/[\n\r\u2028\u2029]/g, '_');
  return MATCHERS.find(({ matches }) => matches(plainPath))?.warning;
}
