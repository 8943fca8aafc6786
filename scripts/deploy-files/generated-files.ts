import { readFileSync } from 'node:fs';
import { packageFile } from '../../src/core/system/package-files.js';
import { valuesJsonSchema } from './values-schema.js';
import { workerDockerfile } from './worker-dockerfile.js';

/** Helm reads no file from outside a chart's folder, so the chart has copies. */
function copyOf(path: string): string {
  return `# Copied from ${path} by: npm run deploy-files\n${readFileSync(packageFile(path), 'utf8')}`;
}

/** Returns the text of each file in deploy/ that is made from others, by its path. */
export function generatedFiles(): Record<string, string> {
  return {
    'deploy/worker/Dockerfile': workerDockerfile(),
    'deploy/helm/fumehood/values.schema.json': valuesJsonSchema(),
    'deploy/helm/fumehood/files/alerts.yml': copyOf('deploy/prometheus/alerts.yml'),
    'deploy/helm/fumehood/files/redis.conf': copyOf('deploy/redis/redis.conf'),
  };
}
