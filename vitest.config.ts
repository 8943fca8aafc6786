import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // These bound a hang. No test asserts a speed.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 90_000, interval: 50 } },
    // Each file has its own deployment, and all of them share one Docker daemon.
    maxWorkers: 2,
  },
});
