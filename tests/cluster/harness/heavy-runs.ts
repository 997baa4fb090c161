// Valid Workflows that together move more bytes than the controller has memory.
import { controllers } from './release.ts';
import { containerPeakMiB, listNodeProcesses } from './processes.ts';

export const OUTPUT_BYTES = 8_000_000;

const ids = (prefix: string, length: number) => Array.from({ length }, (_, at) => `${prefix}${at}`);

/** Prints 8 MB that gzip shrinks by only a quarter. */
export const RANDOM = `head -c ${(OUTPUT_BYTES * 3) / 4} /dev/urandom | base64 -w0`;

/** Prints 8 MB that take little storage. Its first character makes a JavaScript string of it twice as large. */
const REPEATED = (id: string) => `{ printf '語${id}'; yes abcdefg | tr -d '\\n'; } | head -c ${OUTPUT_BYTES}`;

/** Passes four large outputs to every item of a fan. Each item prints the size of its input. */
export const outputsToFan = (items: number) => ({
  parallelism: 20,
  steps: [
    ...ids('big', 4).map((id) => ({ id, run: RANDOM })),
    {
      id: 'each',
      dependsOn: ids('big', 4),
      forEach: JSON.stringify(ids('', items)),
      run: 'wc -c <"$SKILLWAVE_CONTEXT"',
    },
  ],
});

/** Passes the same outputs to agents whose model has no known context window. */
export const outputsToAgents = (items: number) => ({
  parallelism: 20,
  model: 'openai/test-model',
  steps: [
    ...ids('big', 4).map((id) => ({ id, run: RANDOM })),
    {
      id: 'each',
      dependsOn: ids('big', 4),
      forEach: JSON.stringify(ids('', items)),
      description: 'Sum up part {item}.',
    },
  ],
});

/** Produces more output in parallel than a run's storage budget allows. */
export const parallelOutputs = (items: number) => ({
  parallelism: items,
  steps: ids('out', items).map((id) => ({ id, run: RANDOM })),
});

export const oneOutput = { steps: [{ id: 'out', run: RANDOM }] };

/** 120 MB into a script and into an agent, which is just under the limit for one step. */
export const intoOneStep = {
  parallelism: 15,
  model: 'openai/test-model',
  steps: [
    ...ids('part', 15).map((id) => ({ id, run: REPEATED(id) })),
    { id: 'agent', dependsOn: ids('part', 15), description: 'Sum these up.', retries: 0 },
    { id: 'script', dependsOn: ids('part', 15), run: 'wc -c <"$SKILLWAVE_CONTEXT"', retries: 0 },
  ],
};

/** Each controller's restart count and, on the one-node test cluster, its peak memory. */
export async function controllerStates() {
  return (await controllers()).map(({ metadata, status }) => ({
    name: metadata!.name!,
    restarts: status!.containerStatuses![0]!.restartCount,
    peakMiB: listNodeProcesses(metadata!.uid!)
      .map(({ pid, peakMiB }) => Math.max(peakMiB, containerPeakMiB(pid)))
      .at(0),
  }));
}
