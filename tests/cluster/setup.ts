import { install } from './harness/release.ts';

/** Vitest calls this once per project, but the chart is installed only once. */
export async function setup() {
  if (process.env.SKILLWAVE_TEST_INSTALLED) return;
  await install();
  process.env.SKILLWAVE_TEST_INSTALLED = '1';
}
