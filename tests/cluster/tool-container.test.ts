import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from 'vitest';
import { buildContainer } from '../../controller/jobs/job-spec.ts';
import { workflow } from './harness/namespace.ts';
import { it, echoSpec, modelSpec } from './harness/test.ts';
import { busybox, getEventsJson } from './harness/tools.ts';
import { mutatePods } from './harness/webhook.ts';

describe.concurrent('the tool container', () => {
  it('runs a script in an image that has no Node and no libc, with its inputs', async ({ space, expect }) => {
    const run = [
      'command -v node || echo "no node"',
      'ls /lib/*/libc.so* 2>/dev/null || echo "no libc"',
      'echo "$INPUT_TOPIC"',
      'grep -o "from the first" "$SKILLWAVE_CONTEXT"',
    ].join('\n');
    const steps = [
      { id: 'first', run: 'echo from the first' },
      { id: 'second', dependsOn: ['first'], image: busybox, run },
    ];
    const { output } = await space.run('small', { inputs: { topic: 'größer; $(date)' }, steps });
    expect(output?.trimEnd()).toBe('no node\nno libc\ngrößer; $(date)\nfrom the first');
  });

  it('reaps the orphans of a command, in any image', async ({ space, expect }) => {
    // A zombie still answers to signal 0.
    const run = 'pid=$(sleep 0.1 >/dev/null & echo $!); while kill -0 $pid 2>/dev/null; do sleep 0.1; done; echo gone';
    const steps = [
      { id: 'own', run },
      { id: 'foreign', image: busybox, run },
    ];
    const { output } = await space.run('orphans', { defaults: { timeout: '20s', retries: 0 }, steps });
    expect(output).toBe('gone\n');
  });

  it("runs a skill's script from $SKILLWAVE_SKILLS", async ({ space, serve, cli, folder, expect }) => {
    const library = folder({
      'sums/SKILL.md': '---\nname: sums\ndescription: Adds numbers.\n---\nRun scripts/add.sh with two numbers.\n',
      'sums/scripts/add.sh': '#!/bin/sh\necho "sum: $(($1 + $2))"\n',
    });
    chmodSync(join(library, 'sums/scripts/add.sh'), 0o755);
    expect(await cli(['catalog', 'push', library])).toMatchObject({ status: 0 });
    const call = { name: 'shell', input: { command: '"$SKILLWAVE_SKILLS/sums/scripts/add.sh" 1200 34' } };
    const model = await serve(({ turn }) => (turn === 1 ? { calls: [call] } : 'Added.'));

    const steps = [{ id: 'add', image: busybox, skills: ['sums'], tools: ['shell'], description: 'Add them.' }];
    await space.run('skilled', { ...modelSpec, steps });
    expect(model.requests[1]?.body.messages.at(-1)).toMatchObject({ role: 'tool', content: 'sum: 1234\n' });
  });

  it('shows a bad image in the status and an Event, until the start deadline', async ({ space, serve, expect }) => {
    // The model server acts as a registry that has no such image.
    const image = `${new URL((await serve()).url).host}/absent:1`;
    await space.apply(
      workflow('pictured', { steps: [{ id: 'a', image, run: 'true', retries: 0, startTimeout: '30s' }] }),
    );
    const text = expect.stringContaining(image);
    await expect.poll(() => space.state('pictured')).toEqual({ phase: 'Blocked', text });
    await expect.poll(() => getEventsJson(space, 'pictured')).toMatch(/ImagePullBackOff/);

    await space.finished('pictured');
    expect(await space.state('pictured')).toEqual({ phase: 'Failed', text });
    await expect.poll(() => space.pods('pictured')).toEqual([]);
  });
});

describe.concurrent('running out of memory', () => {
  it.for(['PerStep', 'Shared'])(
    'in a %s worker is the reason, and names the value to raise',
    async (pods, { space, expect, onTestFinished }) => {
      const resources = { requests: { memory: '20Mi' }, limits: { memory: '20Mi' } };
      onTestFinished(await mutatePods(space, [{ op: 'add', path: '/spec/containers/0/resources', value: resources }]));
      await space.apply(
        workflow('starved', { ...echoSpec, pods, steps: [{ id: 'a', description: 'Work.', retries: 0 }] }),
      );

      await space.finished('starved', 60);
      const text = expect.stringMatching(/OOMKilled.*worker\.resources/);
      expect(await space.state('starved')).toEqual({ phase: 'Failed', text });
    },
  );

  it("in a command is the reason, and names the step's limit", async ({ space, expect }) => {
    const run = "node -e 'for (const held = []; ; ) held.push(Buffer.alloc(1 << 24, 1))'";
    const steps = [{ id: 'a', run, retries: 0, resources: { limits: { memory: '160Mi' } } }];
    await space.apply(workflow('greedy', { steps }));

    await space.finished('greedy', 60);
    const text = expect.stringMatching(/OOMKilled.*resources\.limits\.memory/);
    expect(await space.state('greedy')).toEqual({ phase: 'Failed', text });
  });
});

describe.concurrent('an injected sidecar that never exits', () => {
  it('blocks no step, and its pod is removed', async ({ space, serve, expect, onTestFinished }) => {
    const sidecar = buildContainer({
      name: 'mesh',
      image: busybox,
      imagePullPolicy: 'IfNotPresent',
      command: ['sleep', '86400'],
    });
    const value = { ...sidecar, securityContext: { ...sidecar.securityContext, runAsUser: 1337 } };
    // First in the list, where some meshes put theirs.
    onTestFinished(await mutatePods(space, [{ op: 'add', path: '/spec/containers/0', value }]));
    const seen: string[][] = [];
    await serve(async () => {
      const pods = await space.pods('meshed');
      // A second pod would be the next step's prewarmed one.
      for (const pod of pods.slice(0, 1)) seen.push(pod.spec!.containers.map(({ name }) => name));
      return 'Thought.';
    });

    const steps = [
      { id: 'think', description: 'Work.' },
      { id: 'act', dependsOn: ['think'], run: 'printf acted' },
    ];
    for (const pods of ['PerStep', 'Shared']) {
      expect((await space.run('meshed', { ...modelSpec, pods, steps })).output).toBe('acted');
      await expect.poll(() => space.names('jobs,pods')).toEqual([]);
      await space.kubectl(['delete', 'workflow', 'meshed']);
    }
    expect(seen).toEqual([
      ['mesh', 'worker'],
      ['mesh', 'worker'],
    ]);
  });
});
