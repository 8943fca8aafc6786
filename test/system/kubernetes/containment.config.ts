// Runs the containment tests, as they are, with each deployment a release of the chart.
import { defineConfig, mergeConfig } from 'vitest/config';
import common from '../../../vitest.config.js';

export default defineConfig((env) =>
  mergeConfig(common(env), {
    test: { setupFiles: ['test/system/kubernetes/deploy-in-pods.ts'], env: { FUMEHOOD_ENGINE: 'bubblewrap' } },
  }),
);
