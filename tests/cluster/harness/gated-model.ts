import { createGate, type Fixtures } from './test.ts';

/** A step whose id `startGatedModel` can read from its prompt. */
export const task = (id: string, ...dependsOn: string[]) => ({ id, dependsOn, description: `TASK_${id}.` });

/** Starts a model that blocks each step's reply until the test releases it. `asked` lists the step id of each call. */
export async function startGatedModel(serve: Fixtures['serve']) {
  const asked: string[] = [];
  const askedAt: number[] = [];
  const gates = new Map<string, ReturnType<typeof createGate>>();
  const gateOf = (id: string) => gates.get(id) ?? gates.set(id, createGate()).get(id)!;
  const all = createGate();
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
export async function countAttempts(cli: Fixtures['cli'], run: string) {
  const { steps } = JSON.parse((await cli(['get', run, '-o', 'json'])).stdout);
  return Object.fromEntries(steps.map(({ id, attempts }: { id: string; attempts: number }) => [id, attempts]));
}

export const quota = (hard: Record<string, number>) => ({
  apiVersion: 'v1',
  kind: 'ResourceQuota',
  metadata: { name: 'room' },
  spec: { hard },
});
