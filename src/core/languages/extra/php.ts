import type { LanguageDefinition } from '../definition.js';

export const php: LanguageDefinition = {
  name: 'php',
  description: 'PHP with bcmath, curl, gmp, mbstring, sqlite3 and xml.',
  filename: 'main.php',
  apt: ['php-cli', 'php-bcmath', 'php-curl', 'php-gmp', 'php-mbstring', 'php-sqlite3', 'php-xml'],
  version: ['php', '--version'],
  // Debian's settings turn assertions off, and code that checks itself with them would pass whatever it computed.
  run: ['php', '-d', 'zend.assertions=1', '-f', '{{main}}', '--'],
  errors: {
    stackOverflow: /Maximum call stack size of \d+ bytes/,
    missingPackage: /Failed opening required '[^'\n]{0,200}?(vendor\/autoload\.php)'/,
  },
};
