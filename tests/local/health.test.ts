import { expect, it } from 'vitest';
import { setUpLocalCli, neverReply, modelSpec, longPoll } from '../support/local.ts';

type User = Awaited<ReturnType<typeof setUpLocalCli>>;

/** Blocks a model's reply until the test has seen the step's health. */
function createGate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}

function start(user: User, step: object, spec: object = modelSpec) {
  const steps = [{ id: 'work', description: 'Work.', ...step }];
  const running = user.start('run', user.workflow({ ...spec, steps }), '--allow-shell', '-o', 'json');
  return running.ended.then(({ status, stdout }) => ({ status, ...JSON.parse(stdout) }));
}

async function expectStep(user: User, state: object) {
  const look = async () => (await user.json('get', 'test', '--local')).steps[0];
  await expect.poll(look, longPoll).toMatchObject(state);
}

const probing = (input: object) => ({ calls: [{ name: 'probe', input }] });

it('shows a model that hangs as Stalled, asks it again, and then restarts the step from its checkpoint', async () => {
  let isFixed = false;
  const user = await setUpLocalCli(({ turn }) => (turn === 1 ? probing({}) : isFixed ? 'Done.' : neverReply()));
  const ended = start(user, { stallTimeout: '2s', retries: 20 });
  await expectStep(user, { phase: 'Running', health: 'Stalled', reason: 'Stalled' });
  await expect.poll(() => user.requests.length, longPoll).toBeGreaterThanOrEqual(4);
  isFixed = true;

  const run = await ended;
  expect(run).toMatchObject({ status: 0, output: 'Done.', steps: [{ health: 'Complete' }] });
  expect(run.steps[0].attempts).toBeGreaterThan(1);
  // Each attempt that hung made two requests: its own, and the one after its nudge.
  expect(user.requests.length).toBeGreaterThan(1 + run.steps[0].attempts);
  expect(user.requests.filter(({ turn }) => turn === 1)).toHaveLength(1);
});

it('shows a model that loops as Stalled, nudges it, and then restarts it with advice', async () => {
  const seen = createGate();
  const user = await setUpLocalCli(async ({ text }) => {
    if (text.includes('stopped and restarted')) return 'Done.';
    if (text.includes('You are in a loop')) await seen.opened;
    return probing({});
  });
  const ended = start(user, {});
  await expectStep(user, { phase: 'Running', health: 'Stalled', reason: 'Looping' });
  seen.open();
  expect(await ended).toMatchObject({ status: 0, output: 'Done.', steps: [{ health: 'Complete', attempts: 2 }] });
  expect(user.requests.map(({ turn }) => turn)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]);
});

it('escalates a model that loops through all its retries', async () => {
  const user = await setUpLocalCli(() => probing({}));
  const steps = [{ health: 'Blocked', reason: 'AwaitingDecision', attempts: 2 }];
  expect(await start(user, { retries: 1, onFailure: 'Ask' })).toMatchObject({ status: 3, steps });
  expect(user.requests).toHaveLength(20);
});

it('interrupts a silent command, but none that prints or that has a time-out of its own', async () => {
  const inputs: Record<string, object> = {
    prints: { command: 'for i in $(seq 25); do echo tick; sleep 0.2; done; echo printed' },
    waits: { command: 'sleep 5; echo waited', timeout: 60 },
    hangs: { command: 'sleep 100' },
  };
  const { json, workflow } = await setUpLocalCli(({ prompt, turn, text }) =>
    turn === 1 ? { calls: [{ name: 'shell', input: inputs[/<(\w+)>/.exec(prompt)![1]!] }] } : text,
  );
  const steps = Object.keys(inputs).map((id) => ({ id, description: `<${id}>`, tools: ['shell'], stallTimeout: '4s' }));
  const ends = [/tick\nprinted\s*$/, /waited\s*$/, /\[The command was interrupted/];
  expect(await json('run', workflow({ ...modelSpec, steps }), '--allow-shell')).toMatchObject({
    status: 0,
    steps: ends.map((end) => ({ health: 'Complete', attempts: 1, output: expect.stringMatching(end) })),
  });
});

it('lets a stub succeed as a Concern, with a warning', async () => {
  const user = await setUpLocalCli(() => 'function add(a, b) {\n  // TODO: implement\n}');
  expect(await start(user, {})).toMatchObject({
    status: 0,
    steps: [{ phase: 'Succeeded', health: 'Concern', reason: 'StubMarkers' }],
    warnings: [expect.stringContaining('"// TODO: implement" in the output')],
  });
});

it('shows a stub as a Concern during its review, and succeeds only once the stub is fixed', async () => {
  const seen = createGate();
  const user = await setUpLocalCli(async ({ model, text }) => {
    if (model !== 'critic') return text.includes('Write the body.') ? 'return a + b;' : '// TODO: implement';
    await seen.opened;
    return JSON.stringify({ verdict: 'reject', reason: 'Write the body.' });
  });
  const agents = [...modelSpec.agents, { id: 'critic', type: 'openai', model: 'critic' }];
  const ended = start(user, { reviewer: 'critic' }, { ...modelSpec, agents });
  await expectStep(user, { phase: 'Running', health: 'Concern', reason: 'StubMarkers' });
  seen.open();
  const steps = [{ health: 'Complete', attempts: 2 }];
  expect(await ended).toMatchObject({ status: 0, output: 'return a + b;', steps, warnings: [] });
  expect(user.requests.map(({ model }) => model)).toEqual(['scripted', 'critic', 'scripted']);
});
