// Writes the files in deploy/ that are made from others. A test fails when one is out of date.
import { writeFileSync } from 'node:fs';
import { packageFile } from '../../src/core/system/package-files.js';
import { generatedFiles } from './generated-files.js';

for (const [path, text] of Object.entries(generatedFiles())) writeFileSync(packageFile(path), text);
