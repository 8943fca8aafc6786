import { DRIVERS_DIR, type LanguageDefinition } from '../definition.js';

export const sql: LanguageDefinition = {
  name: 'sql',
  aliases: ['sqlite', 'sqlite3'],
  description: 'SQL, run by SQLite.',
  filename: 'main.sql',
  apt: ['sqlite3'],
  version: ['sqlite3', '--version'],
  run: ['bash', `${DRIVERS_DIR}/sqlite-run.sh`, '{{main}}'],
};
