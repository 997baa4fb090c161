const { SKILLWAVE_SEED: only, SKILLWAVE_SEEDS: count = '300', SKILLWAVE_FIRST_SEED: first = '1' } = process.env;

export const isReplay = only !== undefined;

/**
 * Lists the seeds to run. `SKILLWAVE_SEED=n` replays one. Otherwise `SKILLWAVE_SEEDS` sets how many run and
 * `SKILLWAVE_FIRST_SEED` where they start, so that processes can split a range. A slow test runs one seed in `oneIn`.
 */
export function listSeeds(oneIn = 1) {
  if (isReplay) return [Number(only)];
  const [from, to] = [Number(first), Number(first) + Number(count)].map((seed) => Math.ceil((seed - 1) / oneIn) + 1);
  return Array.from({ length: to! - from! }, (_, index) => from! + index);
}
