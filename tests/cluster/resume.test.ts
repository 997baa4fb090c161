import { describe } from 'vitest';
import { workflow } from './harness/namespace.ts';
import type { TestNamespace } from './harness/namespace.ts';
import { createGate, it, modelSpec } from './harness/test.ts';
import { getEventsJson } from './harness/tools.ts';

const losses = {
  PodDeleted: (space: TestNamespace, name: string) =>
    space.kubectl(['delete', 'pod', name, '--grace-period=0', '--force']),
  Evicted: (space: TestNamespace, name: string) =>
    space.kubectl(
      ['create', '--raw', `/api/v1/namespaces/${space.name}/pods/${name}/eviction`, '-f', '-'],
      JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } }),
    ),
};

describe.concurrent('a step whose pod is lost in turn 5 of 8', () => {
  it.for(['PodDeleted', 'Evicted'] as const)(
    'resumes at that turn with its files, and uses no retry: %s',
    async (reason, { space, serve, expect }) => {
      const lost = createGate();
      const model = await serve(async ({ turn }) => {
        if (turn === 5) await lost.opened;
        const command = `echo ${turn} >> turns.txt; xargs < turns.txt`;
        return turn === 8 ? 'done' : { calls: [{ name: 'shell', input: { command } }] };
      });
      const steps = [{ id: 'a', retries: 0, tools: ['shell'], description: 'Work.' }];
      await space.apply(workflow('long', { ...modelSpec, workspace: {}, steps }));
      await expect.poll(() => model.requests.length).toBe(5);

      const [pod] = await space.list('pods', `job-name=${await space.jobOf('a')}`);
      await losses[reason](space, pod!.metadata.name!);
      await expect.poll(() => model.requests.length).toBe(6);
      lost.open();

      expect((await space.succeeded('long')).output).toBe('done');
      expect(model.requests.map(({ turn }) => turn)).toEqual([1, 2, 3, 4, 5, 5, 6, 7, 8]);
      expect(model.requests[5]?.body).toEqual(model.requests[4]?.body);
      expect(model.requests[8]?.body.messages.at(-1)?.content).toBe('1 2 3 4 5 6 7\n');
      await expect.poll(() => getEventsJson(space, 'long')).toContain(`"reason": "${reason}"`);
    },
  );
});
