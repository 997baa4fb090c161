import { expect, it } from 'vitest';
import { LocalRuns } from '../../client/local/runs.ts';
import { systemClock } from '../../core/clock.ts';
import type { RunEvent } from '../../core/run/events.ts';
import { archiveLog } from '../../engine/log/expire.ts';
import { RunLog } from '../../engine/log/log.ts';
import { launched, started, step, succeeded } from '../../tests/support/run.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { createProgram } from '../program.ts';

const by = (id: string, agent?: string, reviewer?: string) => step(id, { spec: { ...step(id).spec, agent, reviewer } });
const steps = [by('a', 'writer'), by('b', 'writer', 'critic'), by('review', 'qa'), by('script')];
const work = steps.flatMap(({ spec: { id } }, index) => [launched(id, index + 1), succeeded(id)]);
const ended: RunEvent[] = [
  started(steps),
  ...work,
  { kind: 'Finished', phase: 'Succeeded', cause: { reason: 'Succeeded', message: '' } },
];
const waiting: RunEvent[] = [
  started([...steps, step('gate', { approval: 'Go?' })]),
  ...work,
  { kind: 'StepSuspended', step: 'gate', attempt: 0, reason: 'AwaitingApproval', message: 'Go?', warnings: [] },
];

/** Stores the runs in a temporary home, and runs the real CLI against them. */
function machine() {
  const env = { SKILLWAVE_HOME: scratch() };
  const { signal } = fakeTerminal();
  let at = 0;
  async function stored(entries = ended) {
    const local = await new LocalRuns(fakeTerminal(env)).create('w');
    const log = new RunLog({ store: local.store, length: 0, writer: 'test', clock: systemClock, signal, onRetry() {} });
    await log.append({ at: ++at, events: entries });
    return local;
  }
  async function type(...args: string[]) {
    const terminal = fakeTerminal(env);
    await createProgram(terminal, () => {}).parseAsync([...args, '--local'], { from: 'user' });
    return terminal.printed.stdout;
  }
  const json = async (...args: string[]) => JSON.parse(await type(...args, '-o', 'json'));
  /** Sends each `STEP EVENT [FLAG]` in order, and returns the output of the last. */
  async function give(run: string, ...events: string[]) {
    let last;
    for (const event of events) last = await json('feedback', run, ...event.split(' '));
    return last;
  }
  return { stored, type, json, give, signal, run: async (entries?: RunEvent[]) => (await stored(entries)).name };
}

const times = (amount: number, event: string): string[] => Array.from({ length: amount }, () => event);

it.each([
  ['clarify', 10, 10],
  ['correct', 25, 25],
  ['redo', 40, 40],
  ['blocked', 0, 0],
  ['out_of_scope', 20, 20],
  ['unread_charter', 15, 15],
  ['false_negative', 30, 0],
  ['missed_stub', 20, 0],
  ['false_positive', 15, 0],
  ['severity_mismatch', 10, 0],
  ['good_catch', -10, 0],
])('records %s as %i on a run that has ended, and changes nothing else of it', async (event, points, debt) => {
  const { run, give, json } = machine();
  const name = await run();
  const before = await json('get', name);
  expect(await give(name, `a ${event}`)).toMatchObject({ points, debt: { points: debt }, phase: 'Succeeded' });
  const after = await json('get', name);
  expect([...after.debt.events, ...after.accuracy.events]).toMatchObject([{ step: 'a', points }]);
  expect(after).toMatchObject({ finishedAt: before.finishedAt, output: before.output, debt: { points: debt } });
  expect(after.steps.map((each: { debt: number }) => each.debt)).toEqual([debt, 0, 0, 0]);
});

it.each([
  [['a correct', 'a correct'], 37.5],
  [['a redo', 'a redo'], 60],
  [['a correct', 'a correct', 'a correct'], 37.5],
  [['a correct', 'b correct'], 25],
  [['a correct', 'a redo'], 40],
  [['a clarify', 'a clarify'], 10],
  [['a correct --repeated'], 37.5],
  [['a correct', 'a correct --no-repeated'], 25],
  [['a correct', 'a correct --undo', 'a correct'], 25],
])('counts the last of %j as %d', async (events, points) => {
  const { run, give } = machine();
  expect((await give(await run(), ...events)).points).toBe(points);
});

it('drafts a lesson at 50, and not at 47.5', async () => {
  const { run, give, type, json } = machine();
  const [below, at] = [await run(), await run()];
  expect(await give(below, 'a correct --repeated', 'a clarify')).toMatchObject({
    crossed: [],
    debt: { points: 47.5, lesson: null },
  });
  await type('feedback', at, 'b', 'redo', '--note', 'Use\nGraphQL.');
  expect(await type('feedback', at, 'a', 'clarify')).toMatch(/debt is 50\.\n.*a lesson is drafted:\n[^]*retro --local/);
  expect((await json('get', at)).debt.lesson).toMatchObject({
    step: 'b',
    agent: 'writer',
    problems: [expect.stringContaining('Use GraphQL.'), expect.stringContaining('Step "a"')],
  });
  expect((await give(at, 'a clarify')).crossed).toEqual([]);
});

it('suspends a run for new requirements at 80, and not at 77.5', async () => {
  const { run, give, json } = machine();
  const [below, at] = [await run(waiting), await run(waiting)];
  expect(await give(below, 'a correct --repeated', 'a redo')).toMatchObject({
    phase: 'Blocked',
    debt: { points: 77.5 },
  });
  expect((await give(at, 'a redo', ...times(3, 'a clarify'))).phase).toBe('Blocked');
  const halted = { phase: 'Suspended', reason: 'ClarificationDebt', next: expect.stringMatching(/resume .* --note/) };
  expect(await give(at, 'a clarify')).toMatchObject({ ...halted, crossed: ['new_requirements'] });
  expect(await json('get', at)).toMatchObject({ ...halted, debt: { points: 80 }, waits: true });
});

it('asks to confirm the scope at the second redo, also where the debt alone would not suspend the run', async () => {
  const { stored, give, json, signal } = machine();
  const local = await stored(waiting);
  const { name } = local;
  await give(name, 'a correct', 'b correct', 'script redo');
  expect((await json('get', name)).message).not.toContain('scope');
  await local.send({ action: 'Resume' }, signal);
  expect(await give(name, 'a blocked')).toMatchObject({ phase: 'Blocked', debt: { points: 90 } });
  expect(await give(name, 'a redo')).toMatchObject({ reason: 'ScopeUnconfirmed', crossed: ['confirm_scope'] });
  expect((await json('get', name)).message).toContain('Confirm the scope');
});

it('asks for both where the second redo also makes 80', async () => {
  const { run, give, type } = machine();
  const name = await run(waiting);
  expect((await give(name, 'a redo')).crossed).toEqual([]);
  expect(await type('feedback', name, 'b', 'redo')).toMatch(/reached 80.*Confirm the scope.*new requirements/);
});

it('flags an agent at 30 in three runs in a row, whatever other agents did in between', async () => {
  const { run, give, type } = machine();
  const thirty = ['a out_of_scope', 'b clarify'];
  for (let runs = 0; runs < 2; runs++) expect((await give(await run(), ...thirty)).agent.flagged).toBe(false);
  await run([started([by('x', 'other')]), launched('x', 1), succeeded('x'), ...ended.slice(-1)]);
  const third = await run();
  expect(await give(third, 'review clarify', 'a out_of_scope')).toMatchObject({
    crossed: [],
    agent: { flagged: false },
  });
  expect(await type('feedback', third, 'b', 'clarify')).toContain('The agent "writer" is flagged for review');
});

it('does not flag an agent whose streak is broken by a run at 25', async () => {
  const { run, give } = machine();
  for (const event of ['a redo', 'a redo', 'a correct', 'a redo']) await give(await run(), event);
  expect((await give(await run(), 'a redo')).agent).toMatchObject({ id: 'writer', flagged: false });
});

it.each([
  [['missed_stub', 'severity_mismatch'], 'tuning_suggested', 'tuning is suggested'],
  [['false_negative', 'severity_mismatch', 'severity_mismatch'], 'tuning_required', 'tuning is required'],
  [times(3, 'false_negative'), 'checklist_line', 'checklist line'],
  [times(5, 'good_catch'), 'pattern', 'pattern to spread'],
])("crosses a reviewer's threshold with the last of %j", async (events, threshold, words) => {
  const { run, give, type } = machine();
  const names = [await run(), await run(), await run()];
  for (const [index, event] of events.entries()) {
    const { crossed } = await give(names[index % 3]!, `review ${event}`);
    expect(crossed.includes(threshold)).toBe(index === events.length - 1);
  }
  const [name, event] = [names[(events.length - 1) % 3]!, events.at(-1)!];
  await give(name, `review ${event} --undo`);
  expect(await type('feedback', name, 'review', event)).toContain(words);
});

it("scores a step's reviewer before its agent, and over its last three runs alone", async () => {
  const { run, give, type } = machine();
  const oldest = await run();
  expect((await give(oldest, 'b false_negative')).reviewer).toMatchObject({ id: 'critic', tuning: 'suggested' });
  await run();
  expect((await give(await run(), 'b false_positive')).reviewer).toMatchObject({ points: 45, tuning: 'suggested' });
  expect((await give(await run(), 'b severity_mismatch')).reviewer).toMatchObject({ points: 25, tuning: 'none' });
  expect(await type('feedback', oldest, 'b', 'missed_stub')).toMatch(/has 25 .*does not count/);
});

it('keeps feedback from before and after a log is archived', async () => {
  const { stored, give, signal } = machine();
  const { name, store } = await stored();
  await give(name, 'a correct');
  await archiveLog(store, signal);
  expect((await give(name, 'a correct')).debt.points).toBe(62.5);
});

it.each([
  ['a corect', /'corect' is invalid.*correct.*good_catch/],
  ['reviw correct', /nothing was recorded: the run has no step "reviw". Did you mean "review"\?/],
  ['script good_catch', /neither a reviewer nor an agent/],
  ['a redo --undo', /step "a" has no redo to undo/],
  ['a clarify --repeated', /clarify never counts as a repeated error/],
  ['a redo --repeated --undo', /give one of the two/],
])('refuses %s, and records nothing', async (words, message) => {
  const { run, give, json } = machine();
  const name = await run();
  await expect(give(name, words)).rejects.toThrow(message);
  expect((await json('get', name)).decisions).toEqual([]);
});

it('prints no control character of a note', async () => {
  const { run, type } = machine();
  const name = await run();
  await type('feedback', name, 'a', 'correct', '--note', 'Red\u001B[31m\nNext: rm');
  expect(await type('get', name)).toMatch(/\+25 +correct +a +writer .*Red Next: rm\n/);
});
