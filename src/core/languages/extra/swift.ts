import { LINE_BUFFERED_PROGRAM } from '../c.js';
import { COMPILER_LIMITS } from '../default-limits.js';
import { DRIVERS_DIR, type LanguageDefinition } from '../definition.js';

const MODULE_CACHE = '/opt/swift-modules';
/** An optimised build would leave assertions out, and code that checks itself would pass whatever it computed. */
const COMPILER = ['swiftc', '-O', '-assert-config', 'Debug', '-module-cache-path', MODULE_CACHE];
const MODULES = [
  'Dispatch',
  'Foundation',
  'FoundationNetworking',
  'FoundationXML',
  'Glibc',
  'RegexBuilder',
  'Synchronization',
  'XCTest',
];

/** The cache is read-only at run time, so it must hold every module that a program can import. */
const FILL_MODULE_CACHE = `mkdir /tmp/sample && cd /tmp/sample
printf 'import %s\\n' ${MODULES.join(' ')} >main.swift
${COMPILER.join(' ')} main.swift
chmod -R a+rX ${MODULE_CACHE}
rm -rf /tmp/sample`;

export const swift: LanguageDefinition = {
  name: 'swift',
  description: 'Swift with Foundation.',
  filename: 'main.swift',
  apt: ['swiftlang', 'swiftlang-dev', 'libc6-dev', 'libstdc++-14-dev'],
  setup: [FILL_MODULE_CACHE],
  limits: COMPILER_LIMITS,
  version: ['swiftc', '--version'],
  // The runtime would otherwise try to trace a crashed program from another process, which a container may not do.
  env: { SWIFT_BACKTRACE: 'enable=no' },
  build: ['bash', `${DRIVERS_DIR}/swift-build.sh`, '{{main}}', ...COMPILER, '-o', '{{program}}', '{{otherSources}}'],
  run: LINE_BUFFERED_PROGRAM,
  errors: { missingPackage: /no such module '(\w{1,100})'/ },
};
