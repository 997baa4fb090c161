import { describe } from 'vitest';
import { command, workflow } from './harness/namespace.ts';
import { echoSpec, it } from './harness/test.ts';
import { createUser } from './harness/user.ts';

describe.concurrent('feedback in a cluster', () => {
  it('is recorded on runs that have ended, and adds up across them', async ({ space, cli, expect }) => {
    const spec = { ...echoSpec, steps: [{ id: 'a', description: 'Review it.' }] };
    const [before] = await Promise.all(['one', 'two'].map((name) => space.run(name, spec)));
    const give = async (...words: string[]) => JSON.parse((await cli(['feedback', ...words, '-o', 'json'])).stdout);

    expect(await give('one', 'a', 'missed_stub')).toMatchObject({ crossed: [], reviewer: { points: 20 } });
    expect((await give('two', 'a', 'severity_mismatch')).crossed).toEqual(['tuning_suggested']);
    await give('one', 'a', 'redo', '--note', 'Wrong file.');
    expect(await give('one', 'a', 'clarify')).toMatchObject({ crossed: ['lesson'], debt: { points: 50 } });

    const run = await space.get('one');
    const { phase, completionTime, conditions } = before!;
    expect(run.status).toMatchObject({ phase, completionTime, conditions, debt: 50, steps: [{ debt: 50 }] });
    const send = (fields: object) => space.kubectl(['create', '-f', '-'], JSON.stringify(command(run, fields)));
    await expect(send({ action: 'Feedback', step: 'a', event: 'bad' })).rejects.toThrow('Unsupported value: "bad"');
  });

  it('from an approver suspends a run at a debt of 80, and an editor resumes it with new requirements', async ({
    space,
    cli,
    folder,
    expect,
  }) => {
    const steps = [{ id: 'a', approval: 'Go?', description: 'Work.' }];
    await space.apply(workflow('owing', { ...echoSpec, steps }));
    const approver = await createUser({ space, folder }, 'approver', ['skillwave-approver']);
    const status = async () => (await space.get('owing')).status;
    await expect.poll(status).toMatchObject({ reason: 'AwaitingApproval' });

    const redo = () => approver.cli(['feedback', 'owing', 'a', 'redo', '--no-repeated']);
    expect(await redo()).toMatchObject({ status: 0, stdout: expect.stringContaining('debt is 40.') });
    expect((await redo()).stdout).toMatch(/reached 80.*Confirm the scope[^]*resume owing --note/);
    expect(await status()).toMatchObject({ phase: 'Suspended', reason: 'ClarificationDebt', debt: 80 });
    await expect.poll(() => space.events()).toContainEqual(expect.stringMatching(/^ClarificationDebt/));
    expect((await approver.cli(['resume', 'owing'])).stderr).toContain('"update" or "control"');

    await approver.cli(['approve', 'owing', 'a']);
    await cli(['resume', 'owing', '--note', 'Only the docs.']);
    expect((await space.succeeded('owing')).output).toContain('Only the docs.');
  });
});
