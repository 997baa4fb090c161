import { describe, expect, it } from 'vitest';
import { longPoll, modelSpec, neverReply, setUpLocalCli } from '../support/local.ts';
import { hasPty } from '../support/pty.ts';

const ship = { id: 'ship', approval: 'Ship it?', description: 'SHIP' };
const [VERDICT, NOTE] = [/\[l\]ater:$/, /Note \(optional\):$/];

describe.skipIf(!hasPty)('on a terminal', () => {
  it('prompts below a live progress board, and leaves one board and the dialogue on the screen', async () => {
    let finish!: (text: string) => void;
    const slow = new Promise<string>((resolve) => (finish = resolve));
    const { terminal, workflow, requests } = await setUpLocalCli(({ prompt }) =>
      prompt.includes('SLOW') ? slow : 'shipped',
    );
    const steps = [{ id: 'slow', description: 'SLOW' }, ship];
    const { shows, reply, ended } = terminal('run', workflow({ ...modelSpec, steps }));
    await reply(VERDICT, 'ye');
    finish('done');
    await reply(/✓ slow[^]*\[l\]ater: ye$/, 's\r');
    await reply(NOTE, 'Mind the gap\r');
    await shows(/succeeded/);

    const { status, screen } = await ended;
    expect(
      screen
        .trim()
        .replaceAll(/ +[\d.]+m?s\b/g, '')
        .replaceAll(/test-\w+/g, 'RUN')
        .split('\n'),
    ).toEqual([
      'Step "ship" needs approval:',
      '│ Ship it?',
      'Approve? [y]es, [n]o or [l]ater: yes',
      'Note (optional): Mind the gap',
      'RUN  Succeeded  2/2',
      'wave 1  2/2',
      '  ✓ slow',
      '  ✓ ship',
      '',
      'shipped',
      expect.stringMatching(/^RUN succeeded/),
    ]);
    expect([status, requests.at(-1)!.text]).toEqual([0, expect.stringContaining('Mind the gap')]);
  });

  it.each([
    ['Ctrl-C', '\u0003'],
    ['Ctrl-D', '\u0004'],
    ['later', 'l\r'],
  ])('leaves the run waiting on %s', async (_, keys) => {
    const { terminal, workflow, json } = await setUpLocalCli();
    const { reply, ended } = terminal('run', workflow({ ...modelSpec, steps: [ship] }));
    await reply(VERDICT, keys);
    const { status, screen } = await ended;
    expect([status, screen.match(/^wave 1/gm)]).toEqual([3, ['wave 1']]);
    expect(screen).toMatch(/Next: skillwave approve test-\w+ ship --wait 1 --local$/);
    expect(await json('get', 'test', '--local')).toMatchObject({ phase: 'Blocked', decisions: [] });
  });

  it('lets other steps continue after Ctrl-C at a question, and cancels on a second Ctrl-C', async () => {
    const { terminal, workflow, requests } = await setUpLocalCli(neverReply);
    const { reply, ended } = terminal(
      'run',
      workflow({ ...modelSpec, steps: [{ id: 'slow', description: 'x' }, ship] }),
    );
    await expect.poll(() => requests.length, longPoll).toBe(1);
    await reply(VERDICT, '\u0003');
    await reply(/other steps go on[^]*● slow/, '\u0003');
    expect(await ended).toMatchObject({ status: 1, screen: expect.stringContaining('was cancelled') });
  });

  it("accepts a pasted multiline answer, and strips escape sequences from a model's question and output", async () => {
    const question = 'Which \u001B]0;title\u0007port\u001B[2J?\u009B31m\u0008';
    const { terminal, workflow, requests } = await setUpLocalCli(({ turn }) =>
      turn === 1 ? { calls: [{ name: 'ask', input: { question } }] } : question,
    );
    const steps = [{ id: 'a', tools: ['ask'], description: 'Serve.' }];
    const { reply, ended } = terminal('run', workflow({ ...modelSpec, steps }));
    await reply(/│ Which port\?[^]*\/later:$/, '8080\ror 8081\r');
    const { status, raw } = await ended;
    expect([status, requests[1]!.text]).toEqual([0, expect.stringContaining('8080\nor 8081')]);
    for (const sequence of ['\u001B]', '\u001B[2J', '\u009B', '\u0008']) expect(raw).not.toContain(sequence);
  });

  it('retries a failed step and then rejects it, as the user chooses', async () => {
    const { terminal, workflow, requests, json } = await setUpLocalCli(() => ({ status: 401 }));
    const steps = [{ id: 'a', onFailure: 'Ask', description: 'Work.' }];
    const { reply, ended } = terminal('run', workflow({ ...modelSpec, steps }));
    await reply(/has failed:\n│.*401[^]*Try again\? .*:$/, 'what\r');
    await reply(/what\n[^]*Try again\? .*:$/, 'y\r');
    await reply(NOTE, '\r');
    await reply(VERDICT, 'n\r');
    await reply(/: n\n[^]*Note \(optional\):$/, 'No key\r');
    expect([(await ended).status, requests.length]).toEqual([1, 2]);
    const decisions = [{ action: 'Approve' }, { action: 'Reject', note: 'No key' }];
    expect(await json('get', 'test', '--local')).toMatchObject({ reason: 'Rejected', decisions });
  });

  it('asks for a larger budget until it gets one', async () => {
    const { terminal, workflow } = await setUpLocalCli();
    const steps = [{ id: 'a', description: 'Work.' }];
    const { reply, ended } = terminal('run', workflow({ ...modelSpec, budget: { tokens: 5 }, steps }));
    await reply(/such as tokens=\d+, or \[l\]ater:$/, 'lots\r');
    await reply(/is not a valid budget[^]*ater:$/, 'tokens=4\r');
    await reply(/give a larger total[^]*ater:$/, 'tokens=900000\r');
    expect((await ended).status).toBe(0);
  });

  it('withdraws a question that is answered from another terminal', async () => {
    const { terminal, workflow, run } = await setUpLocalCli();
    const { shows, ended } = terminal('run', workflow({ ...modelSpec, steps: [ship] }));
    await shows(VERDICT);
    const approved = await run('approve', 'test', 'ship', '--local');
    expect(approved).toMatchObject({ status: 0, stderr: expect.stringMatching(/Process \d+ is executing/) });
    expect(await ended).toMatchObject({ status: 0, screen: expect.stringMatching(/is no longer open[^]*succeeded/) });
  });
});
