import { readFileSync } from 'node:fs';
import type { SeenRequest } from '../support/model-server.ts';

export function quantile(values: number[], share: number) {
  return values.toSorted((a, b) => a - b)[Math.round((values.length - 1) * share)]!;
}

export const median = (values: number[]) => quantile(values, 0.5);

/** From each reply to the next request, in milliseconds. */
export const gapsIn = (requests: SeenRequest[]) => requests.slice(1).map(({ at }, n) => at - requests[n]!.repliedAt!);

/** The CPU time of all of a process's threads. The kernel counts in hundredths of a second. */
export function readCpuMs(pid: number) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]!.split(' ').slice(11);
  return (Number(user) + Number(system)) * 10;
}

/** Runs the contenders in turn and returns their samples by name. Round 0 is a warm-up and is discarded. */
export async function interleave(rounds: number, contenders: Record<string, () => Promise<number[]>>) {
  const samples: Record<string, number[]> = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round <= rounds; round++) {
    for (const [name, measure] of Object.entries(contenders)) {
      const values = await measure();
      if (round > 0) samples[name]!.push(...values);
    }
  }
  return samples;
}

const figure = (value: number) =>
  value.toLocaleString('en-US', { maximumFractionDigits: value < 2 ? 2 : value < 100 ? 1 : 0 });

/** Prints each contender's median and spread, and returns the medians. */
export function report(title: string, unit: string, samples: Record<string, number[]>) {
  console.log(`\n${title}`);
  for (const [name, values] of Object.entries(samples)) {
    const [least, low, middle, high, most] = [0, 0.25, 0.5, 0.75, 1].map((share) => figure(quantile(values, share)));
    console.log(
      `  ${name.padEnd(18)} median ${middle} ${unit}, quartiles ${low}–${high}, range ${least}–${most} (n=${values.length})`,
    );
  }
  return Object.fromEntries(Object.entries(samples).map(([name, values]) => [name, median(values)]));
}

/** Prints a ratio beside its target. A miss fails the benchmark. */
export function checkTarget(what: string, ratio: number, most: number) {
  const held = ratio <= most;
  console.log(
    `  ${what}: ${ratio.toPrecision(3)} (target: at most ${Number(most.toPrecision(3))})${held ? '' : ' MISSED'}`,
  );
  if (!held) process.exitCode = 1;
}
