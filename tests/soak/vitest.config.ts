import { defineConfig } from 'vitest/config';

/** Tests that take too long for CI. They run against the test cluster, through tests/cluster/run. */
export default defineConfig({
  test: {
    include: ['tests/soak/**/*.test.ts'],
    globalSetup: 'tests/cluster/setup.ts',
    fileParallelism: false,
    testTimeout: 1_800_000,
    hookTimeout: 240_000,
  },
});
