import { describe, expect, it } from 'vitest';
import type { Step } from '../../core/api/step.ts';
import { buildTrackRecord, computeFingerprintStats } from '../../core/feedback/track-record.ts';
import type { Command, EventOfKind, RunEvent } from '../../core/run/events.ts';
import type { FingerprintStats } from '../../core/run/assignment.ts';
import { failed, launched, replayEvents, started, step, succeeded } from '../../tests/support/run.ts';
import { MAX_GATE_HISTORIES, RetroAggregator } from './aggregate.ts';

function using(id: string, skills: string[], fields: Partial<Step> = {}) {
  const made = step(id, fields);
  return { ...made, spec: { ...made.spec, skills } };
}

const pinned = (steps: Step[], versions: Record<string, string>): RunEvent => {
  const entry = started(steps);
  return { ...entry, pin: { ...entry.pin, versions: Object.entries(versions) } };
};

const turn = (id: string, fields: Partial<EventOfKind<'Checkpointed'>> = {}): RunEvent => ({
  kind: 'Checkpointed',
  step: id,
  attempt: 1,
  sequence: 1,
  payload: { text: '{}' },
  usage: { model: 'm', inputTokens: 10, outputTokens: 1, usd: 0.5 },
  warnings: [],
  ...fields,
});

const worked = (id: string): RunEvent[] => [launched(id, 1), turn(id), succeeded(id)];
const because = (reason: string) => ({ failure: { reason, message: `${reason}!`, retryable: true } });
const ordered = (command: Omit<Command, 'id'>): RunEvent => ({
  kind: 'CommandReceived',
  id: JSON.stringify(command),
  ...command,
});
const asked = (id: string): RunEvent => ({
  kind: 'StepSuspended',
  step: id,
  attempt: 0,
  reason: 'AwaitingApproval',
  message: 'May I?',
  warnings: [],
});
const ended: RunEvent = { kind: 'Finished', phase: 'Cancelled', cause: { reason: 'Cancelled', message: '' } };

function summarizeLogs(...logs: RunEvent[][]) {
  const retro = new RetroAggregator();
  for (const [at, entries] of logs.entries()) retro.add(`run-${at}`, [{ at, events: entries }]);
  return retro.summarize();
}

const listGates = (entries: RunEvent[]) =>
  summarizeLogs(entries).gates.map(
    ({ gate, attempts }) => `${gate}: ${attempts.map(({ result }) => result).join(' ')}`,
  );

describe('skills and fingerprints', () => {
  const steps = [using('a', ['echo_skill'])];

  it('tells versions apart, and counts the retries and the cost of a step that failed', () => {
    const twice = [
      launched('a', 1),
      turn('a'),
      failed('a', { retryAt: 1 }),
      launched('a', 2, 2),
      turn('a'),
      failed('a'),
    ];
    const { skills, fingerprints } = summarizeLogs(
      [pinned(steps, { echo_skill: 'v2' }), ...twice],
      [pinned(steps, { echo_skill: 'v1' }), ...worked('a')],
      [pinned(steps, { echo_skill: 'v2' }), launched('a', 1), failed('a', { lost: true, retryAt: 1 }), ...worked('a')],
    );
    expect(skills).toMatchObject([
      {
        version: 'v2',
        steps: 2,
        succeeded: 1,
        retries: 1,
        usage: { inputTokens: 30, usd: 1.5 },
        firstAt: 0,
        lastAt: 2,
      },
      { version: 'v1', steps: 1, succeeded: 1, retries: 0, usage: { usd: 0.5 } },
    ]);
    expect(fingerprints).toMatchObject([{ fingerprint: '517f8f5c9a49', steps: 3, succeeded: 2 }]);
  });

  it('counts a reused step and its gates only in the run that executed it', () => {
    const checked = [using('a', ['api'], { work: { kind: 'script', run: 'x', verify: 'true' } })];
    const usage = { inputTokens: 10, outputTokens: 1, usd: 0.5 };
    const reused = { ...succeeded('a'), attempt: 0, reused: { run: 'run-0', step: 'a', attempts: 1, turns: 1, usage } };
    expect(summarizeLogs([started(checked), ...worked('a')], [started(checked), reused])).toMatchObject({
      runs: [{ reused: 1 }, { reused: 0 }],
      agents: [{ runs: [{ name: 'run-0' }] }],
      skills: [{ steps: 1, usage }],
      gateTotals: [{ gate: 'verify', attempts: 1 }],
    });
  });

  it("counts a fan's items, and not the fan", () => {
    const fan = using('a', ['api'], { forEach: { source: '[1, 2]', reads: [] }, maxFailedItems: 1 });
    const items = [...worked('a:0'), launched('a:1', 2), failed('a:1')];
    const out: RunEvent = { kind: 'FannedOut', step: 'a', items: ['1', '2'] };
    expect(summarizeLogs([started([fan]), out, ...items, { ...succeeded('a'), attempt: 0 } as RunEvent])).toMatchObject(
      {
        skills: [{ steps: 2, succeeded: 1, usage: { usd: 0.5 } }],
        gates: [{ gate: 'maxFailedItems', attempts: [{ result: 'passed', message: '1 of its 2 items failed.' }] }],
      },
    );
  });

  it('reports no cost if a model has no price', () => {
    const free = turn('a', { usage: { model: 'm', inputTokens: 1, outputTokens: 1 } });
    const { skills } = summarizeLogs(
      [started(steps), ...worked('a')],
      [started(steps), launched('a', 1), free, failed('a')],
    );
    expect(skills[0]?.usage).toEqual({ inputTokens: 11, outputTokens: 2, usd: null });
  });

  it('attributes a rejection at an approval to the step before it', () => {
    const gate = step('ok', { work: { kind: 'approval' }, approval: 'May I?', dependsOn: ['a'] });
    gate.spec.agent = undefined;
    const { skills, proposals } = summarizeLogs([
      started([...steps, gate]),
      ...worked('a'),
      asked('ok'),
      ordered({ action: 'Reject', step: 'ok', note: 'Wrong tone' }),
      failed('ok', because('Rejected')),
      ordered({ action: 'Feedback', step: 'ok', event: 'clarify' }),
    ]);
    expect(skills).toMatchObject([{ succeeded: 1, disputed: 1 }]);
    expect(proposals[0]).toMatchObject({
      text: expect.stringContaining('Wrong tone'),
      subject: { attached: ['echo_skill'] },
    });
  });
});

describe('gates', () => {
  const base = step('a');
  const checked = step('a', {
    work: { ...base.work, outputSchema: {}, verify: 'true' } as Step['work'],
    scope: [],
    toolContainer: { secrets: [], modelShell: false },
  });
  const review: RunEvent = {
    kind: 'AttemptUpdated',
    step: 'a',
    attempt: 1,
    problem: { health: 'Concern', reason: 'StubMarkers', message: '' },
  };

  it('counts the checks before a failed one as passed, and none after it', () => {
    const tries = ['OutputInvalid', 'OutOfScope', 'ModelError', 'VerifyFailed'].flatMap((reason) => [
      launched('a', 1),
      failed('a', { ...because(reason), retryAt: 1 }),
    ]);
    expect(listGates([{ ...started([checked]), workspace: {} }, ...tries, ...worked('a')])).toEqual([
      'outputSchema: failed passed passed passed',
      'scope: failed passed passed',
      'verify: failed passed',
    ]);
  });

  it.each([
    ['passed', succeeded('a')],
    ['doubted', { ...succeeded('a'), concern: { reason: 'ReviewerDoubt', message: '' } }],
    ['undecided', { ...succeeded('a'), concern: { reason: 'StubMarkers', message: '' } }],
    ['undecided', failed('a', because('ModelError'))],
    ['failed', failed('a', because('ReviewRejected'))],
  ])('records a review as %s', (result, end) => {
    expect(listGates([started([base]), launched('a', 1), review, end])).toEqual([`reviewer: ${result}`]);
  });

  it.each([
    ['waiting', []],
    ['undecided', [ended]],
    ['passed', [ordered({ action: 'Approve', step: 'a' })]],
    ['waiting', [{ ...ordered({ action: 'Approve', step: 'a' }), refusal: 'no' }]],
    [
      'failed waiting',
      [
        ordered({ action: 'Reject', step: 'a' }),
        failed('a', because('Rejected')),
        ordered({ action: 'Retry' }),
        asked('a'),
      ],
    ],
  ])('records an approval as %s', (results, rest) => {
    expect(listGates([started([step('a', { approval: 'May I?' })]), asked('a'), ...rest])).toEqual([
      `approval: ${results}`,
    ]);
  });

  it("records a person's decision after each failure", () => {
    const failure = [launched('a', 1), failed('a')];
    const rejection = [ordered({ action: 'Reject', step: 'a' }), failed('a', because('Rejected'))];
    const log = [started([step('a', { onFailure: 'Ask' })]), ...failure, ordered({ action: 'Retry' }), ...failure];
    expect(listGates([...log, ...rejection])).toEqual(['onFailure: passed failed']);
  });

  it('counts every gate, and keeps a bounded number of histories, including the last that failed', () => {
    const steps = Array.from({ length: MAX_GATE_HISTORIES / 2 + 1 }, (_, index) => ({
      ...checked,
      spec: step(`s${index}`).spec,
    }));
    const { gates, gateTotals } = summarizeLogs(
      [started(steps), ...steps.flatMap(({ spec }) => worked(spec.id))],
      [started([checked]), launched('a', 1), failed('a', because('OutputInvalid'))],
    );
    expect(gateTotals.map(({ attempts }) => attempts)).toEqual([steps.length + 1, steps.length]);
    expect([gates.length, gates[0]?.run]).toEqual([MAX_GATE_HISTORIES + 1, 'run-1']);
  });
});

describe('the track record', () => {
  const showing = (
    fingerprint: string,
    steps: number,
    succeeded: number,
    more: Partial<FingerprintStats> = {},
  ): FingerprintStats => ({
    fingerprint,
    skills: [fingerprint],
    mcpProviders: [],
    disputed: 0,
    retries: 0,
    steps,
    succeeded,
    ...more,
  });

  it('lists the skill sets with at least 75% undisputed successes, by smoothed success rate', () => {
    const record = buildTrackRecord([
      showing('lucky', 1, 1),
      showing('proven', 5, 4),
      showing('proven', 5, 5),
      showing('retried', 4, 3, { retries: 6 }),
      showing('poor', 10, 7),
      showing('disputed', 3, 3, { disputed: 1 }),
    ]);
    expect(record?.map(({ fingerprint, steps }) => [fingerprint, steps])).toEqual([
      ['proven', 10],
      ['lucky', 1],
      ['retried', 4],
    ]);
  });

  it('takes at most ten small sets of skills from a finished run', () => {
    const sets = [[], Array.from('123456789'), ...Array.from('abcdefghijkzz', (id) => [id])];
    const steps = sets.map((skills, index) => using(`s${index}`, skills));
    const log = [started(steps), ...steps.flatMap(({ spec }) => worked(spec.id))];
    expect(computeFingerprintStats(replayEvents(...log))).toBeUndefined();
    const showings = computeFingerprintStats(replayEvents(...log, ended));
    expect(showings?.map(({ skills }) => skills.length)).toEqual(Array(10).fill(1));
    expect(showings?.[0]).toMatchObject({ skills: ['z'], steps: 2 });
  });
});
