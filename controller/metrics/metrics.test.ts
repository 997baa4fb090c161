import { expect, it } from 'vitest';
import type { WorkflowObject, WorkflowTemplateObject } from '../../core/api/crds/kinds.ts';
import type { Step } from '../../core/api/step.ts';
import type { RunEvent, RunPolicy } from '../../core/run/events.ts';
import { replay } from '../../core/run/replay.ts';
import { createEmptyRun, type Run } from '../../core/run/run.ts';
import { summarizeRun } from '../../core/run/summary.ts';
import { hasPrometheus, promtool } from '../../tests/monitoring/prometheus.ts';
import { VirtualClock } from '../../tests/support/clock.ts';
import { failed, launched, started, step, succeeded } from '../../tests/support/run.ts';
import { LABEL_VALUE_LIMITS } from './counters.ts';
import { LEADER_GAUGES } from './gauges.ts';
import { LABEL_IDLE_MS } from './instruments.ts';
import { ControllerMetrics } from './metrics.ts';

const cause = { reason: 'Because', message: 'because' };
const finished = (phase: 'Succeeded' | 'Failed'): RunEvent => ({ kind: 'Finished', phase, cause });
const assigned = (id: string): RunEvent => ({ kind: 'Assigned', step: id, attempt: 1, instance: 'pod' });
const turn = (id: string, model = 'small', usd = 0.25): RunEvent => ({
  kind: 'Checkpointed',
  step: id,
  attempt: 1,
  sequence: 1,
  payload: { text: '{}' },
  usage: { model, inputTokens: 100, outputTokens: 10, usd },
  warnings: [],
});
const parked = (id: string, reason: 'AwaitingApproval' | 'BudgetSpent'): RunEvent => ({
  kind: 'StepSuspended',
  step: id,
  attempt: 0,
  reason,
  message: '',
  warnings: [],
});
const skilled = (id: string, ...skills: string[]) => step(id, { spec: { ...step(id).spec, skills } });

/** A leader's metrics, fed as its drivers would. */
function leader() {
  const clock = new VirtualClock();
  const metrics = new ControllerMetrics(clock);
  const runs = new Map<string, Run>();
  const workflows: object[] = [];
  const templates: object[] = [];
  const views = () =>
    [...runs].map(([name, run]) => ({
      namespace: 'team',
      name,
      summary: summarizeRun(run),
      pausedAt: run.schedulingPause && run.schedulingPausedAt,
    }));
  metrics.source = {
    listPhases: () => views().map(({ namespace, summary }) => ({ namespace, phase: summary.phase })),
    listActiveRuns: () => views().filter(({ summary }) => summary.finishedAt === undefined),
    getStorageUsage: () => ({ bytes: 5, budget: 10, namespaces: [{ namespace: 'team', bytes: 5, budget: 7 }] }),
  };
  const watched = {
    workflows: { list: () => workflows as WorkflowObject[] },
    templates: { list: () => templates as WorkflowTemplateObject[] },
  };
  metrics.watch({ ...watched, queues: { runs: { depth: 7 } } }, new AbortController().signal);
  const open = (name: string, run = createEmptyRun()) => {
    runs.set(name, run);
    return (...entries: RunEvent[]) => {
      const commit = { at: clock.now(), events: entries };
      metrics.committed('team', replay([commit], run), commit);
    };
  };
  const start = (name: string, steps: Step[], policy?: RunPolicy, spec = {}) => {
    const commit = open(name);
    commit({ ...started(steps, 20, policy), spec });
    return commit;
  };
  /** Each Skillwave series with this prefix, and its value. */
  const series = async (prefix = '') => {
    const lines = (await metrics.text()).split('\n').filter((line) => line.startsWith(`skillwave_${prefix}`));
    return lines.map((line) => line.slice('skillwave_'.length).replaceAll('"', ''));
  };
  return { clock, metrics, runs, workflows, templates, open, start, series };
}

it("counts a run's tokens, cost, attempts, skills and times under the documented names", async () => {
  const { clock, start, series } = leader();
  const commit = start('r', [skilled('a', 'review'), step('b'), step('c', { dependsOn: ['a'] })], { template: 't' });
  commit(launched('a', 1), launched('b', 2));
  await clock.advance(1000);
  commit(assigned('a'), turn('a'), failed('b', { lost: true, retryAt: 0 }), launched('b', 3, 2));
  await clock.advance(2000);
  commit(succeeded('a'), launched('c', 4));
  await clock.advance(4000);
  commit(succeeded('b'), failed('c'), finished('Failed'));
  expect(await series()).toEqual(
    expect.arrayContaining([
      'runs{namespace=team,phase=Failed} 1',
      'runs{namespace=team,phase=Running} 0',
      'runs_finished_total{namespace=team,template=t,phase=Failed} 1',
      'wave_duration_seconds_count{namespace=team,template=t} 2',
      'wave_duration_seconds_sum{namespace=team,template=t} 11',
      'step_duration_seconds_count{namespace=team,template=t} 3',
      'step_duration_seconds_sum{namespace=team,template=t} 14',
      'step_start_seconds_sum{namespace=team,template=t} 1',
      'step_attempts_total{namespace=team,outcome=Succeeded} 2',
      'step_attempts_total{namespace=team,outcome=Failed} 1',
      'step_attempts_total{namespace=team,outcome=Lost} 1',
      'tokens_total{namespace=team,model=small,direction=input} 100',
      'tokens_total{namespace=team,model=small,direction=output} 10',
      'cost_usd_total{namespace=team,model=small} 0.25',
      'skill_uses_total{skill=review,outcome=Succeeded} 1',
      'commit_seconds_count 5',
      'queue_depth{queue=runs} 7',
      'store_bytes 5',
      'namespace_store_bytes{namespace=team} 5',
      'namespace_store_budget_bytes{namespace=team} 7',
      'leader 1',
    ]),
  );
});

it("initializes a run's series to zero when it starts", async () => {
  const { start, series } = leader();
  start('r', [skilled('a', 'review')], { template: 't' }, { model: 'openai/org/small' });
  expect(await series()).toEqual(
    expect.arrayContaining([
      'runs_finished_total{namespace=team,template=t,phase=Failed} 0',
      'step_duration_seconds_count{namespace=team,template=t} 0',
      'step_attempts_total{namespace=team,outcome=Lost} 0',
      'cost_usd_total{namespace=team,model=org/small} 0',
      'skill_uses_total{skill=review,outcome=Failed} 0',
    ]),
  );
});

it('counts only new commits after a handover', async () => {
  const [first, second] = [leader(), leader()];
  const steps = [step('a'), step('b', { dependsOn: ['a'] })];
  first.start('r', steps)(launched('a', 1), turn('a'), succeeded('a'), launched('b', 2));
  const commit = second.open('r', structuredClone(first.runs.get('r')));
  commit({ kind: 'LeaderChanged' });
  commit(succeeded('b'), finished('Succeeded'));
  for (const { series } of [first, second]) {
    expect(await series()).toContain('step_attempts_total{namespace=team,outcome=Succeeded} 1');
    expect(await series()).toContain('wave_duration_seconds_count{namespace=team,template=} 1');
  }
  expect(await second.series('cost')).toEqual(['cost_usd_total{namespace=team,model=small} 0']);
});

it('has as many series after 500 finished runs as after 50', async () => {
  const { start, series } = leader();
  const counts = [];
  const named = [];
  for (let n = 1; n <= 500; n++) {
    const commit = start(`run-${n}`, [skilled(`step-${n}`, 'review')], { budget: { usd: 1 } });
    commit(launched(`step-${n}`, 1), assigned(`step-${n}`), turn(`step-${n}`));
    if (n % 50 === 0) named.push((await series()).join().includes(`run-${n}`));
    commit(...(n > 60 ? [failed(`step-${n}`), finished('Failed')] : [succeeded(`step-${n}`), finished('Succeeded')]));
    if (n === 50 || n === 500) counts.push((await series()).length);
  }
  expect(named).toEqual(Array(10).fill(true));
  expect(counts[1]).toBe(counts[0]);
  expect((await series()).join()).not.toMatch(/run-\d|step-\d/);
});

it('does not walk the graph for a commit', () => {
  const { start, runs } = leader();
  const commit = start('r', [step('a'), step('b')]);
  const { steps } = runs.get('r')!;
  for (const walk of ['values', 'keys', 'entries', 'forEach', Symbol.iterator]) {
    Object.assign(steps, { [walk]: () => expect.unreachable('the graph was walked') });
  }
  expect(() => commit(launched('a', 1), assigned('a'), turn('a'), succeeded('a'))).not.toThrow();
});

it('counts values past the limit as _other, and evicts a value that is unused for a day', async () => {
  const { clock, start, series } = leader();
  const commit = start('r', [step('a')]);
  commit(launched('a', 1), ...Array.from({ length: LABEL_VALUE_LIMITS.model + 4 }, (_, n) => turn('a', `m${n}`)));
  expect(await series('cost')).toHaveLength(LABEL_VALUE_LIMITS.model + 1);
  expect(await series('cost')).toContain('cost_usd_total{namespace=_other,model=_other} 1');
  expect(await series('label')).toContain('label_overflows_total{label=model} 4');
  await clock.advance(LABEL_IDLE_MS);
  commit(turn('a', 'm0'), turn('a', 'new'));
  expect(await series('cost')).toHaveLength(LABEL_VALUE_LIMITS.model + 1);
  expect(await series('cost')).toContain('cost_usd_total{namespace=team,model=new} 0.25');
  expect(await series('cost_usd_total{namespace="team",model="m0"')).toEqual([expect.stringMatching(/ 0.5$/)]);
  expect(await series('tokens_total{namespace="team",model="m1"')).toEqual([]);
});

it('keeps a stalled wave when there are too many to list, and reports how many are left out', async () => {
  const { start, series } = leader();
  const many = Array.from({ length: LEADER_GAUGES.wave_steps.cap + 9 }, (_, n) => step(`s${n}`, { wave: n + 1 }));
  start('long', many);
  const trouble = { health: 'Stalled', ...cause } as const;
  start('ill', [step('a')])(launched('a', 1), { kind: 'AttemptUpdated', step: 'a', attempt: 1, problem: trouble });
  expect(await series('wave_steps')).toHaveLength(LEADER_GAUGES.wave_steps.cap);
  expect(await series('wave_steps')).toContain('wave_steps{namespace=team,workflow=ill,wave=1,health=Stalled} 1');
  expect(await series('series_left_out')).toEqual(['series_left_out{metric=wave_steps} 10']);
});

it('times a wait from its own start, whatever the run waits for', async () => {
  const { clock, start, series, workflows } = leader();
  const [asks, poor, held] = ['asks', 'poor', 'held'].map((name) => start(name, [step('a'), step('b')]));
  await clock.advance(600_000);
  asks!(parked('a', 'AwaitingApproval'));
  poor!(parked('a', 'BudgetSpent'));
  held!({ kind: 'SchedulingPaused', cause: { reason: 'StorageFull', message: '' } });
  const metadata = { namespace: 'team', creationTimestamp: new Date(clock.now()).toISOString() };
  workflows.push(
    { metadata: { ...metadata, name: 'early', uid: '1' }, status: { phase: 'Pending', reason: 'CatalogMissing' } },
    { metadata: { ...metadata, name: 'torn', uid: '2' }, status: { phase: 'Blocked', reason: 'LogDamaged' } },
  );
  await series();
  await clock.advance(30_000);
  expect(await series('run_blocked')).toEqual(
    [
      'asks,reason=AwaitingApproval',
      'poor,reason=BudgetSpent',
      'held,reason=StorageFull',
      'early,reason=CatalogMissing',
      'torn,reason=LogDamaged',
    ].map((labels) => `run_blocked_seconds{namespace=team,workflow=${labels}} 30`),
  );
});

it('reports the spent share of each budget, and the state of each schedule', async () => {
  const { clock, start, series, templates } = leader();
  start('r', [step('a')], { budget: { usd: 1, tokens: 220 } })(launched('a', 1), turn('a'));
  const scheduled = (name: string, status: object) => ({
    metadata: { namespace: 'team', name },
    spec: { schedule: {} },
    status,
  });
  templates.push(scheduled('late', { missed: 2, nextScheduleTime: new Date(0).toISOString() }), scheduled('bad', {}));
  await clock.advance(9000);
  expect([...(await series('run_budget')), ...(await series('schedule'))]).toEqual([
    'run_budget_spent_ratio{namespace=team,workflow=r,unit=tokens} 0.5',
    'run_budget_spent_ratio{namespace=team,workflow=r,unit=usd} 0.25',
    'schedule_missed{namespace=team,template=late} 2',
    'schedule_missed{namespace=team,template=bad} 0',
    'schedule_late_seconds{namespace=team,template=bad} +Inf',
    'schedule_late_seconds{namespace=team,template=late} 9',
  ]);
});

it('has no gauge but `leader` on a standby', async () => {
  const { metrics, start, series } = leader();
  start('r', [step('a')]);
  await series();
  metrics.source = undefined;
  expect((await series()).filter((line) => !/_(total|bucket|sum|count)[{ ]/.test(line))).toEqual(['leader 0']);
});

it('counts API errors by kind, except the NotFound and conflict errors that the controller expects', async () => {
  const { metrics, series } = leader();
  for (const status of [404, 409, 410, 403, 422, 500, 503, undefined]) metrics.apiFailed(status);
  const counted = (await series('api')).filter((line) => !line.endsWith(' 0'));
  expect(counted.map((line) => line.split('=')[1])).toEqual(['403} 1', '4xx} 1', '5xx} 2', 'none} 1']);
});

it.skipIf(!hasPrometheus)('passes promtool, with any text in a label and any count from a server', async () => {
  const { metrics, start } = leader();
  const commit = start('r', [skilled('a', 'x"\n\\'), step('b')], { budget: { usd: 1 } });
  commit(launched('a', 1), turn('a', 'm"\n\\', -1), parked('b', 'AwaitingApproval'));
  expect(promtool(['check', 'metrics'], await metrics.text())).toMatchObject({ status: 0, text: '' });
});

it("initializes a model's series under the name that its usage will have", async () => {
  const { start, series } = leader();
  start('r', [step('a')], {}, { agents: [{ id: 'crew', model: 'anthropic/large' }] });
  expect(await series('cost')).toEqual(['cost_usd_total{namespace=team,model=large} 0']);
});
