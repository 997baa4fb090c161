import { gate } from './test.ts';
import type { Fixtures } from './test.ts';

/** A step that `heldModel` knows by its id. */
export const task = (id: string, ...dependsOn: string[]) => ({ id, dependsOn, description: `TASK_${id}.` });

/** A model that holds each step's reply until the test lets it go. `asked` has a step's id for each of its calls. */
export async function heldModel(serve: Fixtures['serve']) {
  const asked: string[] = [];
  const askedAt: number[] = [];
  const gates = new Map<string, ReturnType<typeof gate>>();
  const gateOf = (id: string) => gates.get(id) ?? gates.set(id, gate()).get(id)!;
  const all = gate();
  const { url } = await serve(async ({ prompt }) => {
    const id = /TASK_(\w+)/.exec(prompt)![1]!;
    asked.push(id);
    askedAt.push(performance.now());
    await Promise.race([gateOf(id).opened, all.opened]);
    return `result of ${id}`;
  });
  return {
    url,
    asked,
    askedAt,
    answer: (...ids: string[]) => ids.forEach((id) => gateOf(id).open()),
    answerAll: all.open,
  };
}

/** How many attempts each step of a run has had. */
export async function attemptsOf(cli: Fixtures['cli'], run: string) {
  const { steps } = JSON.parse((await cli(['get', run, '-o', 'json'])).stdout);
  return Object.fromEntries(steps.map(({ id, attempts }: { id: string; attempts: number }) => [id, attempts]));
}

export const quota = (hard: Record<string, number>) => ({
  apiVersion: 'v1',
  kind: 'ResourceQuota',
  metadata: { name: 'room' },
  spec: { hard },
});
