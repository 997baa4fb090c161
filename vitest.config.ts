import { defineConfig } from 'vitest/config';
import { FailOnSkip } from './tests/support/fail-on-skip.ts';

/** It needs the npm registry and takes minutes, so `npm test` leaves it out. */
const installTest = 'tests/local/install.test.ts';

const harmlessFiles = [
  'admission',
  'chart',
  'coding-agent',
  'commands',
  'deletion',
  'diff',
  'doctor',
  'feedback',
  'formats',
  'goal',
  'image',
  'libraries',
  'malformed',
  'manual',
  'mcp',
  'rerun',
  'resume',
  'retro',
  'run',
  'run-control',
  'secrets',
  'start-failures',
  'tool-container',
  'ui',
  'workspace',
];
const harmless = `tests/cluster/{${harmlessFiles.join()}}.test.ts`;

const tags = [
  {
    name: 'optional',
    description: "May be skipped in CI: it needs other projects' files, or a machine of a certain kind.",
  },
];

const onThisMachine = {
  tags,
  setupFiles: 'tests/support/seed.ts',
  maxWorkers: '100%',
  // These only end a hang. CI runs the cluster's tests on the same cores.
  expect: { poll: { timeout: 60_000 } },
  testTimeout: 180_000,
  hookTimeout: 180_000,
};

const onCluster = {
  tags,
  globalSetup: 'tests/cluster/setup.ts',
  isolate: false,
  maxConcurrency: 4,
  expect: { poll: { timeout: 60_000, interval: 300 } },
  testTimeout: 240_000,
  hookTimeout: 240_000,
};

export default defineConfig({
  test: {
    reporters: ['default', ...(process.env.CI ? [new FailOnSkip()] : [])],
    projects: [
      {
        test: {
          ...onThisMachine,
          name: 'unit',
          include: [
            '{core,engine,kube,controller,worker,client,server,cli,proto,scripts}/**/*.test.ts',
            'tests/{docs,local,monitoring,support,ui}/**/*.test.ts',
          ],
          exclude: [installTest],
          // None of these mocks a module, and loading them all anew for each file would double the time.
          isolate: false,
        },
      },
      // It mocks a module, which takes no effect where another file has loaded that module's users.
      {
        test: {
          ...onThisMachine,
          name: 'simulation',
          include: ['tests/simulation/**/*.test.ts'],
          setupFiles: [onThisMachine.setupFiles, 'tests/simulation/synchronous-zlib.ts'],
        },
      },
      { test: { name: 'install', include: [installTest], testTimeout: 600_000, hookTimeout: 60_000 } },
      // These kill the controller, change its values or read what all runs add to, so they go one at a time.
      {
        test: {
          ...onCluster,
          name: 'cluster-alone',
          include: ['tests/cluster/*.test.ts'],
          exclude: [harmless],
          fileParallelism: false,
          sequence: { groupOrder: 1 },
        },
      },
      {
        test: {
          ...onCluster,
          name: 'cluster-together',
          include: [harmless],
          maxWorkers: 2,
          sequence: { groupOrder: 2 },
        },
      },
    ],
  },
});
