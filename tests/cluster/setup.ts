import { install } from './harness/release.ts';

/** Each project of a run calls this, and one install serves them all. */
export async function setup() {
  if (process.env.SKILLWAVE_TEST_INSTALLED) return;
  await install();
  process.env.SKILLWAVE_TEST_INSTALLED = '1';
}
