import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { listChildPids, setUpLocalCli, neverReply, modelSpec, longPoll, stillRunning } from '../support/local.ts';
import { succeeded } from '../support/run.ts';
import { createLargeRun } from './large-run.ts';
import { startUiServer } from './server.ts';

describe('the API of local runs', { timeout: 180_000 }, () => {
  it('answers a question, raises a budget, and shows the attempts, transcript, output and patch', async () => {
    const machine = await setUpLocalCli(({ turn }) =>
      turn === 1 ? { calls: [{ name: 'ask', input: { question: 'Which colour?' } }] } : 'Painted.',
    );
    const steps = [
      { id: 'paint', tools: ['ask'], description: 'Paint it.' },
      { id: 'note', dependsOn: ['paint'], run: 'echo teal > colour.txt; echo noted' },
    ];
    const { name } = await machine.json(
      'run',
      machine.workflow({ ...modelSpec, workspace: {}, budget: { tokens: 5 }, steps }),
    );
    const { api } = await startUiServer(machine);
    const run = `/runs/${name}`;
    const expectRun = (state: object) => expect.poll(() => api('GET', run), longPoll).toMatchObject(state);
    expect(await api('GET', '/runs')).toMatchObject({
      runs: [{ name, reason: 'BudgetSpent', worst: { health: 'Blocked' } }],
    });

    expect(await api('POST', `${run}/resume`)).toMatchObject({ status: 409, error: expect.stringContaining('larger') });
    expect(await api('POST', `${run}/resume`, { budget: { tokens: '9' } })).toMatchObject({ status: 400 });
    expect(await api('POST', `${run}/resume`, { budget: { tokens: 900_000 } })).toMatchObject({ status: 200 });
    await expectRun({ reason: 'AwaitingAnswer', waits: true });
    expect(await api('POST', `${run}/steps/paint/approve`)).toMatchObject({ status: 409 });
    expect(await api('POST', `${run}/steps/paint/answer`, { text: 'Teal.' })).toMatchObject({ status: 200 });
    await expectRun({ phase: 'Succeeded', done: 2, total: 2, actions: [] });

    expect(machine.requests.at(-1)?.text).toContain('Teal.');
    const { attempts } = await api('GET', `${run}/steps/paint`);
    expect(attempts.slice(-2)).toMatchObject([
      { outcome: 'Parked' },
      { outcome: 'Succeeded', calls: expect.arrayContaining([expect.objectContaining({ kind: 'model' })]) },
    ]);
    const { lines, next } = await api('GET', `${run}/steps/paint/transcript`);
    expect(lines.at(-1)).toMatchObject({ kind: 'assistant', text: 'Painted.' });
    expect(await api('GET', `${run}/steps/paint/transcript?from=${next}`)).toMatchObject({ lines: [], next });
    expect((await api('GET', `${run}/output`)).text).toContain('noted');
    for (const path of ['/patch', '/steps/note/patch']) expect((await api('GET', run + path)).text).toContain('+teal');
    for (const path of [`${run}/steps/pain`, '/runs/nothing', '/runs/..%2F..'])
      expect(await api('GET', path)).toMatchObject({ status: 404 });
    expect(await api('GET', '/runs')).toMatchObject({ runs: [{ name, phase: 'Succeeded', progress: '2/2' }] });
  });

  it('rejects, retries, suspends and cancels, and on Ctrl-C cancels the run that it executes', async () => {
    const machine = await setUpLocalCli(neverReply);
    const steps = [{ id: 'a', approval: 'Go?', description: 'Work.' }];
    const { name } = await machine.json('run', machine.workflow({ ...modelSpec, steps }));
    const { api, pid, ended } = await startUiServer(machine);
    const send = async (action: string, state: object) => {
      expect(await api('POST', `/runs/${name}/${action}`)).toMatchObject({ status: 200 });
      await expect.poll(() => api('GET', `/runs/${name}`), longPoll).toMatchObject(state);
    };
    await send('suspend', { phase: 'Suspended' });
    await send('resume', { phase: 'Blocked' });
    await send('steps/a/reject', { phase: 'Failed', steps: [{ reason: 'Rejected' }] });
    await send('retry', { phase: 'Blocked' });
    await send('steps/a/approve', { phase: 'Running' });
    await expect.poll(() => machine.requests, longPoll).toHaveLength(1);
    await send('cancel', { phase: 'Cancelled' });
    await send('retry', { phase: 'Running' });
    await expect.poll(() => machine.requests, longPoll).toHaveLength(2);

    const workers = listChildPids(pid);
    process.kill(pid, 'SIGINT');
    await ended;
    expect(await machine.json('get', name, '--local')).toMatchObject({ phase: 'Cancelled' });
    await expect.poll(() => stillRunning(workers), longPoll).toEqual([]);
  });

  it('lets a model use the shell only if the server has --allow-shell', async () => {
    const machine = await setUpLocalCli();
    const steps = [{ id: 'a', approval: 'Go?', tools: ['shell'], description: 'Work.' }];
    const { name } = await machine.json('run', machine.workflow({ ...modelSpec, steps }), '--allow-shell');
    const approve = async (...flags: string[]) =>
      (await startUiServer(machine, ...flags)).api('POST', `/runs/${name}/steps/a/approve`);
    expect(await approve()).toMatchObject({ status: 400, error: expect.stringContaining('--allow-shell') });
    expect(await approve('--allow-shell')).toMatchObject({ status: 200 });
    await expect.poll(() => machine.json('get', name, '--local'), longPoll).toMatchObject({ phase: 'Succeeded' });
  });

  it('sends only the steps that have changed since a revision', async () => {
    const machine = await setUpLocalCli();
    const { commit } = await createLargeRun(join(machine.folder, 'kept/runs'));
    const { api } = await startUiServer(machine);
    const { revision, steps } = await api('GET', '/runs/large');
    expect(steps).toHaveLength(5000);
    expect(await api('GET', `/runs/large?since=${revision}`)).toMatchObject({ whole: false, steps: [], revision });
    await commit(succeeded('each:2990'));
    const update = await api('GET', `/runs/large?since=${revision}`);
    expect(update).toMatchObject({ whole: false, done: 3980, steps: [{ id: 'each:2990', health: 'Complete' }] });
    expect(JSON.stringify(update).length).toBeLessThan(1500);
    expect(await api('GET', '/runs/large?since=earlier.1')).toMatchObject({ whole: true });
  });
});
