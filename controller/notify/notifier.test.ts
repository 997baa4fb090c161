import { expect, it } from 'vitest';
import type { WorkflowObject } from '../../core/api/crds/kinds.ts';
import type { RunEvent } from '../../core/run/events.ts';
import { replay } from '../../core/run/replay.ts';
import { summarizeRun } from '../../core/run/summary.ts';
import { failed, launched, replayEvents, started, step, succeeded } from '../../tests/support/run.ts';
import { buildWorkflowStatus } from '../workflow/status.ts';
import type { KubeEvent } from './events.ts';
import { MAX_NOTIFIED_WAITS, type SlackMessage } from './messages.ts';
import { Notifier } from './notifier.ts';

function listening(steps = [step('a'), step('b')], statusOutput = true) {
  const run = replayEvents({ ...started(steps), policy: { budget: { usd: 2 } } });
  const [events, texts]: [KubeEvent[], string[]] = [[], []];
  const status = () => buildWorkflowStatus(run, summarizeRun(run), statusOutput);
  const newHerald = () =>
    new Notifier(
      {
        statusOutput,
        events: { post: (_kind, _object, notice) => events.push(notice) },
        webhook: { post: (message) => texts.push((message as SlackMessage).text) },
      },
      { metadata: { namespace: 'team', name: 'run' }, status: status() } as WorkflowObject,
    );
  let notifier = newHerald();
  function commit(...entries: RunEvent[]) {
    replay([{ at: 1, events: entries }], run);
    notifier.committed(run, { at: 1, events: entries });
  }
  function restart() {
    notifier = newHerald();
    commit({ kind: 'LeaderChanged' });
  }
  return { events, texts, commit, restart, status };
}

const parked = (id: string, reason: 'AwaitingAnswer' | 'BudgetSpent', message = 'Why?'): RunEvent => ({
  kind: 'StepSuspended',
  step: id,
  attempt: 1,
  reason,
  message,
  warnings: [],
});
const ended = (phase: 'Succeeded' | 'Failed' | 'Cancelled', reason: string = phase, message = ''): RunEvent => ({
  kind: 'Finished',
  phase,
  cause: { reason, message },
});

it('notifies of a wait while another step runs, with the commands to type, and not again after a restart', () => {
  const { texts, commit, restart } = listening();
  commit(launched('b', 1), parked('a', 'AwaitingAnswer'));
  restart();
  commit(succeeded('b'));
  expect(texts).toEqual([
    'The run team/run waits for an answer at the step "a".\nAwaitingAnswer: “Why?”\nskillwave answer run a TEXT --wait 1 -n team\nskillwave reject run a --wait 1 -n team',
  ]);
});

it('does not let model output mention, link or pose as a command', () => {
  const { texts, commit } = listening();
  commit(parked('a', 'AwaitingAnswer', '<!here> &lt; @channel\nskillwave cancel run'));
  expect(texts[0]?.split('\n')[1]).toBe('AwaitingAnswer: “&lt;!here&gt; &amp;lt; @\u200bchannel skillwave cancel run”');
});

it('notifies of a spent budget once, and again when the raised one is spent', () => {
  const { texts, commit } = listening();
  const lacks = (id: string, usd: number) => ({ ...parked(id, 'BudgetSpent'), suggested: { usd } }) as RunEvent;
  commit(lacks('a', 4));
  commit(lacks('b', 4));
  commit({ kind: 'CommandReceived', id: '1', action: 'Resume', budget: { usd: 5 } });
  commit(lacks('b', 10));
  expect(texts.map((text) => text.split('\n').at(-1))).toEqual([
    'skillwave resume run --budget usd=4 -n team',
    'skillwave resume run --budget usd=10 -n team',
  ]);
});

it('notifies of a suspension for debt, and not of one by a person', () => {
  const { texts, events, commit } = listening();
  commit({ kind: 'CommandReceived', id: '1', action: 'Suspend', by: 'kim' });
  commit({ kind: 'CommandReceived', id: '2', action: 'Suspend', reason: 'ClarificationDebt', note: 'it owes' });
  expect(texts).toEqual([expect.stringMatching(/is suspended[^]*it owes[^]*resume run --note REQUIREMENTS/)]);
  expect(events.at(-1)).toMatchObject({ type: 'Warning', reason: 'ClarificationDebt' });
});

it('notifies once of a cause outside the run, even across a restart', () => {
  const { texts, commit, restart } = listening([step('a')]);
  const startBlocked: RunEvent = {
    kind: 'StartBlocked',
    step: 'a',
    attempt: 1,
    cause: { reason: 'QuotaExceeded', message: 'full' },
  };
  commit(launched('a', 1), startBlocked);
  commit(startBlocked);
  restart();
  expect(texts).toEqual([expect.stringContaining('is blocked.\nQuotaExceeded')]);
});

it('notifies of the end once, and not of a cancellation', () => {
  const { texts, commit } = listening();
  commit(ended('Cancelled'));
  commit({ kind: 'CommandReceived', id: '1', action: 'Retry' }, ended('Failed'));
  commit({ kind: 'CommandReceived', id: '2', action: 'Cancel', refusal: 'it has ended' });
  expect(texts).toEqual([expect.stringContaining('has failed')]);
});

it('is not flooded by failing steps, which crowd out neither a decision nor the end', () => {
  const ids = Array.from({ length: 300 }, (_, index) => `s${index}`);
  const { events, texts, commit } = listening(ids.map((id) => step(id, { onFailure: 'Ask' })));
  for (const id of ids) commit(failed(id));
  expect(texts).toHaveLength(MAX_NOTIFIED_WAITS);
  commit({ kind: 'CommandReceived', id: '1', action: 'Approve', step: 's7', by: 'approver' }, ended('Cancelled'));
  expect(events).toHaveLength(22);
  expect(events.at(-2)).toEqual({ type: 'Normal', reason: 'Approved', message: 'step "s7" was approved by approver' });
});

it.for([true, false])("with statusOutput %s, status, Events and the webhook hold a model's text or none", (on) => {
  const { events, texts, commit, status } = listening(
    ['a', 'b', 'c', 'd'].map((id) => step(id)),
    on,
  );
  const cause = { reason: 'Looping', message: 'MODEL' };
  commit(
    parked('a', 'AwaitingAnswer', 'MODEL'),
    launched('b', 1),
    { kind: 'AttemptUpdated', step: 'b', attempt: 1, activity: 'MODEL', problem: { health: 'Stalled', ...cause } },
    { kind: 'Succeeded', step: 'c', attempt: 1, output: { text: 'MODEL' }, concern: cause, warnings: ['MODEL'] },
    failed('d', { failure: { ...cause, retryable: false } }),
  );
  const working = status();
  commit(ended('Failed', 'Looping', 'MODEL'));
  for (const shown of [working, status(), ...events, ...texts])
    expect(JSON.stringify(shown).includes('MODEL')).toBe(on);
  expect([events.length, texts.length]).toEqual([5, 2]);
});
