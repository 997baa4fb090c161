import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { repository } from '../support/paths.ts';
import { scratch } from '../support/scratch.ts';
import { hasPrometheus, promtool, rulesFile } from './prometheus.ts';

const rules: { alert: string; labels: object; annotations: Record<string, string> }[] = parse(
  readFileSync(rulesFile, 'utf8'),
).groups[0].rules;

interface Case {
  /** Values a minute apart, by series without `skillwave_`. */
  series: Record<string, string>;
  quietAt?: string[];
  fires?: { at: string; labels?: object; summary: string; description: string };
}

const run = 'namespace="team",workflow="review"';
const ofRun = { namespace: 'team', workflow: 'review' };
const nightly = 'namespace="team",template="nightly"';
const ofNightly = { namespace: 'team', template: 'nightly' };
const finished = (phase: string, pod = 'a') => `runs_finished_total{${nightly},phase="${phase}",pod="${pod}"}`;
const failing = (at: string, share: string) => ({
  at,
  labels: ofNightly,
  summary: 'Runs of nightly in team are failing',
  description: `${share} of the last hour's runs failed. See which: skillwave list -n team`,
});
const describeTemplate = 'See why: kubectl describe swft nightly -n team';
const missed = (at: string, times: number) => ({
  at,
  labels: ofNightly,
  summary: 'The schedule of team/nightly missed a time',
  description: `Times without a run: ${times}. ${describeTemplate}`,
});
const stuck = (at: string) => ({
  at,
  labels: ofNightly,
  summary: 'The schedule of team/nightly starts no run',
  description: `Its template is invalid, or its run is refused. ${describeTemplate}`,
});
const leaderless = (at: string) => ({
  at,
  summary: "Skillwave's controller has no leader",
  description:
    "No run is progressing, or Prometheus can't scrape the leader. The other Skillwave alerts can't fire meanwhile.",
});

const cases: Record<string, Record<string, Case>> = {
  SkillwaveWaveStalled: {
    'fires after a minute, through a hand-over, and clears on recovery': {
      series: {
        [`wave_steps{${run},wave="2",health="Stalled",pod="a"}`]: '_ 3 stale',
        [`wave_steps{${run},wave="2",health="Stalled",pod="b"}`]: '_ _ 3 stale',
        [`wave_steps{${run},wave="1",health="Healthy",pod="b"}`]: '1x5',
      },
      quietAt: ['0m', '1m', '3m'],
      fires: {
        at: '2m',
        labels: { ...ofRun, wave: '2' },
        summary: 'Wave 2 of team/review has stalled',
        description: 'Steps without progress: 3. See why: skillwave get review -n team',
      },
    },
  },
  SkillwaveRunBlocked: {
    'fires after 15 minutes, but not for a wait for a person': {
      series: {
        [`run_blocked_seconds{${run},reason="QuotaExceeded"}`]: '0+60x16 stale',
        [`run_blocked_seconds{${run},reason="AwaitingApproval"}`]: '0+60x20',
      },
      quietAt: ['15m', '18m'],
      fires: {
        at: '16m',
        labels: { ...ofRun, reason: 'QuotaExceeded' },
        summary: 'team/review is blocked by QuotaExceeded',
        description: 'It has waited for 16m 0s. See why: kubectl describe swf review -n team',
      },
    },
  },
  SkillwaveRunAwaitsPerson: {
    'fires after four hours': {
      series: {
        [`run_blocked_seconds{${run},reason="AwaitingAnswer"}`]: '14400 14460',
        [`run_blocked_seconds{${run},reason="QuotaExceeded"}`]: '20000 20060',
      },
      quietAt: ['0m'],
      fires: {
        at: '1m',
        labels: { ...ofRun, reason: 'AwaitingAnswer' },
        summary: 'team/review waits for a person',
        description: 'It has waited for 4h 1m 0s. See the question: skillwave get review -n team',
      },
    },
  },
  SkillwaveHighFailureRate: {
    'fires for failures in the last hour, and clears after it': {
      series: { [finished('Failed')]: '0x70 4x80', [finished('Succeeded')]: '500x70 504x80' },
      quietAt: ['70m', '74m', '135m'],
      fires: failing('80m', '50%'),
    },
    'sees failures that came before the first scrape': {
      series: { [finished('Failed')]: '_x5 3x20', [finished('Succeeded')]: '_x5 0x20' },
      fires: failing('15m', '100%'),
    },
    'adds up the replicas of a hand-over': {
      series: { [finished('Failed')]: '0 2 2 stale', [finished('Failed', 'b')]: '_x3 2x20' },
      fires: failing('15m', '100%'),
    },
    'is quiet for two failures': { series: { [finished('Failed')]: '0 2x20' }, quietAt: ['15m'] },
    'is quiet for a small share': {
      series: { [finished('Failed')]: '0 5x20', [finished('Succeeded')]: '0 95x20' },
      quietAt: ['15m'],
    },
    'does not take a cancelled run for a failure': {
      series: { [finished('Cancelled')]: '0 9x20', [finished('Failed')]: '0x20' },
      quietAt: ['15m'],
    },
    'does not count old failures again after a gap in scraping': {
      series: { [finished('Failed')]: '9x10 _x90 9x30' },
      quietAt: ['115m'],
    },
  },
  SkillwaveScheduleMissed: {
    'fires for an hour': {
      series: { [`schedule_missed{${nightly},pod="a"}`]: '4x5 5x80' },
      quietAt: ['5m', '70m'],
      fires: missed('6m', 1),
    },
    'fires for the times that passed during a long outage': {
      series: { [`schedule_missed{${nightly},pod="a"}`]: '0x5', [`schedule_missed{${nightly},pod="b"}`]: '_x180 3x70' },
      quietAt: ['245m'],
      fires: missed('182m', 3),
    },
    'is quiet for old misses after a hand-over': {
      series: { [`schedule_missed{${nightly},pod="a"}`]: '4x5', [`schedule_missed{${nightly},pod="b"}`]: '_x6 4x80' },
      quietAt: ['8m', '70m'],
    },
  },
  SkillwaveScheduleStuck: {
    'fires for a run that stays overdue': {
      series: { [`schedule_late_seconds{${nightly}}`]: '0+60x7 0' },
      quietAt: ['5m', '8m'],
      fires: stuck('6m'),
    },
    'fires for a template that stays invalid': {
      series: { [`schedule_late_seconds{${nightly}}`]: 'Inf Inf Inf' },
      quietAt: ['1m'],
      fires: stuck('2m'),
    },
  },
  SkillwaveBudgetNearlySpent: {
    'fires past 80%, and clears when the budget is raised': {
      series: { [`run_budget_spent_ratio{${run},unit="usd"}`]: '0.8 0.9 0.45' },
      quietAt: ['0m', '2m'],
      fires: {
        at: '1m',
        labels: { ...ofRun, unit: 'usd' },
        summary: 'team/review has nearly spent its budget',
        description: '90% of its usd is spent. See on what: skillwave get review -n team',
      },
    },
  },
  SkillwaveStoreNearlyFull: {
    'fires past 80% for five minutes': {
      series: { 'store_bytes{job="s"}': '80x5 85x6 40', 'store_budget_bytes{job="s"}': '100x15' },
      quietAt: ['5m', '10m', '13m'],
      fires: {
        at: '11m',
        labels: { job: 's' },
        summary: "Skillwave's store is nearly full",
        description: '85% of storage.installBudget is used. At 100% no step starts in any namespace.',
      },
    },
  },
  SkillwaveNamespaceStoreNearlyFull: {
    'fires past 80% for five minutes': {
      series: {
        'namespace_store_bytes{job="s",namespace="team"}': '80x5 85x6 40',
        'namespace_store_budget_bytes{job="s",namespace="team"}': '100x15',
      },
      quietAt: ['5m', '10m', '13m'],
      fires: {
        at: '11m',
        labels: { job: 's', namespace: 'team' },
        summary: "A namespace's share of Skillwave's store is nearly full",
        description: 'team has used 85% of its share. At 100% no step starts in it.',
      },
    },
  },
  SkillwaveNoLeader: {
    'fires where all stand by, and not for a hand-over': {
      series: { 'leader{pod="a"}': '1 0x10', 'leader{pod="b"}': '0 0 1 1 0x3 1' },
      quietAt: ['1m', '3m', '5m', '8m'],
      fires: leaderless('6m'),
    },
    'fires where no controller is left': { series: { 'leader{pod="a"}': '1 stale' }, fires: leaderless('3m') },
  },
};

function promtoolTest(alertname: string, { series, quietAt = [], fires }: Case) {
  const rule = rules.find(({ alert }) => alert === alertname)!;
  const checks: object[] = quietAt.map((at) => ({ alertname, eval_time: at, exp_alerts: [] }));
  if (fires) {
    const { at, labels, ...texts } = fires;
    const exp_annotations = { ...texts, runbook_url: rule.annotations.runbook_url };
    checks.push({
      alertname,
      eval_time: at,
      exp_alerts: [{ exp_labels: { ...rule.labels, ...labels }, exp_annotations }],
    });
  }
  const input_series = Object.entries(series).map(([name, values]) => ({ series: `skillwave_${name}`, values }));
  return stringify({ rule_files: [rulesFile], tests: [{ interval: '1m', input_series, alert_rule_test: checks }] });
}

describe.skipIf(!hasPrometheus)('with promtool', () => {
  for (const [alert, its] of Object.entries(cases)) {
    it.each(Object.entries(its))(`${alert} %s`, (_, each) => {
      const folder = scratch({ 'test.yaml': promtoolTest(alert, each) });
      const { status, text } = promtool(['test', 'rules', join(folder, 'test.yaml')]);
      expect(text).toContain('SUCCESS');
      expect(status).toBe(0);
    });
  }
});

it.each(rules)('$alert is tested firing and quiet, and links to its entry in the runbook', ({ alert, annotations }) => {
  const its = Object.values(cases[alert] ?? {});
  expect([its.some(({ fires }) => fires), its.some(({ quietAt }) => quietAt)]).toEqual([true, true]);
  const [page, anchor] = annotations.runbook_url!.split('#');
  expect(anchor).toBe(alert.toLowerCase());
  expect(readFileSync(join(repository, page!), 'utf8')).toContain(`\n## ${alert}\n`);
});
