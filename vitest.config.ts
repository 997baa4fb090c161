import { defineConfig } from 'vitest/config';

/** It needs the npm registry and takes minutes, so `npm test` leaves it out. */
const installTest = 'tests/local/install.test.ts';

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: 'unit',
          include: [
            '{core,controller,worker,cli,scripts}/**/*.test.ts',
            'tests/{local,monitoring,simulation,support,ui}/**/*.test.ts',
          ],
          exclude: [installTest],
          // No test mocks a module, and loading them all anew for each file would double the time.
          isolate: false,
          maxWorkers: '100%',
          // These only end a hang. CI runs the cluster's tests on the same cores.
          expect: { poll: { timeout: 60_000 } },
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
      { test: { name: 'install', include: [installTest], testTimeout: 600_000, hookTimeout: 60_000 } },
      {
        test: {
          name: 'cluster',
          include: ['tests/cluster/**/*.test.ts'],
          globalSetup: 'tests/cluster/setup.ts',
          // Files share one controller, which some of them kill. Tests within a file may run at once.
          fileParallelism: false,
          maxConcurrency: 4,
          expect: { poll: { timeout: 60_000, interval: 400 } },
          testTimeout: 240_000,
          hookTimeout: 240_000,
        },
      },
    ],
  },
});
