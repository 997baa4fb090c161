import { getOrCreate } from '../../core/collections.ts';
import { computeRunScores, rankAgentsByDebt, rankReviewers } from '../../core/feedback/scores.ts';
import type { AgentDebt, ReviewerAccuracy } from '../../core/feedback/scores.ts';
import { addStepTotals, emptyStepTotals, listScoredSteps } from '../../core/feedback/track-record.ts';
import type { ScoredStep, StepTotals } from '../../core/feedback/track-record.ts';
import type { Commit } from '../../core/run/events.ts';
import { replay } from '../../core/run/replay.ts';
import type { Run } from '../../core/run/run.ts';
import type { UsageTotal } from '../../core/run/spending.ts';
import { getRunStatus, type RunPhase } from '../../core/run/summary.ts';
import { compareText } from '../../core/text.ts';
import { collectGateHistories, gateKinds, type GateHistory, type GateKind } from './check-stats.ts';
import { buildProposals, findPromptOwners, type CatalogProposal, type RunScoresWithOwners } from './proposals.ts';

/** The most histories to keep of gates that always passed, and of the others. Totals count them all. */
export const MAX_GATE_HISTORIES = 5000;

export interface RetroRun extends RunScoresWithOwners {
  phase: RunPhase;
  template?: string;
  usage: UsageTotal;
  /** The number of steps that a rerun reused from an earlier run. No other total includes them. */
  reused: number;
}

interface SkillScore extends StepTotals {
  id: string;
  /** Absent if the run's log does not record it. */
  version?: string;
  /** When the first and the last run with this version started. */
  firstAt: number;
  lastAt: number;
}

interface GateTotal {
  gate: GateKind;
  /** The number of steps that reached the gate. `passedFirst` of them passed it on the first attempt. */
  steps: number;
  passedFirst: number;
  attempts: number;
  passed: number;
  failed: number;
}

export type RunGate = GateHistory & { run: string };

export interface RetroSummary {
  /** Newest first. */
  runs: RetroRun[];
  agents: AgentDebt[];
  reviewers: ReviewerAccuracy[];
  /** Sorted by id, then oldest version first. */
  skills: SkillScore[];
  /** The most used first. */
  fingerprints: ScoredStep[];
  gateTotals: GateTotal[];
  /** Gates with an attempt that did not pass come first. */
  gates: RunGate[];
  proposals: CatalogProposal[];
}

/** Aggregates runs one at a time. It keeps totals and events, but no steps, outputs or transcripts. */
export class RetroAggregator {
  readonly #runs: RetroRun[] = [];
  readonly #skills = new Map<string, SkillScore>();
  readonly #fingerprints = new Map<string, ScoredStep>();
  readonly #totals = new Map<GateKind, GateTotal>();
  readonly #gates: Record<'notPassed' | 'allPassed', RunGate[]> = { notPassed: [], allPassed: [] };

  /** Throws for an invalid log, without changing the totals. */
  add(name: string, commits: readonly Commit[]): void {
    const run = replay(commits);
    const [retroRun, steps, gates] = [toRetroRun(name, run), listScoredSteps(run), collectGateHistories(commits, run)];
    const versions = new Map(run.pin?.versions);
    this.#runs.push(retroRun);
    for (const step of steps) {
      const total = getOrCreate(this.#fingerprints, step.fingerprint, () => ({ ...step, ...emptyStepTotals() }));
      addStepTotals(total, step);
      for (const id of step.skills) this.#addSkill({ id, version: versions.get(id) }, step, retroRun.startedAt);
    }
    for (const gate of gates) this.#addGate({ run: name, ...gate });
  }

  summarize(): RetroSummary {
    const runs = this.#runs.toSorted((a, b) => b.startedAt - a.startedAt);
    const reviewers = rankReviewers(runs);
    const fingerprints = [...this.#fingerprints.values()];
    return {
      runs,
      agents: rankAgentsByDebt(runs),
      reviewers,
      skills: [...this.#skills.values()].sort((a, b) => compareText(a.id, b.id) || a.firstAt - b.firstAt),
      fingerprints: fingerprints.sort((a, b) => b.steps - a.steps || compareText(a.fingerprint, b.fingerprint)),
      gateTotals: gateKinds.flatMap((gate) => this.#totals.get(gate) ?? []),
      gates: [...this.#gates.notPassed, ...this.#gates.allPassed],
      proposals: buildProposals(runs, reviewers),
    };
  }

  #addSkill(skill: Pick<SkillScore, 'id' | 'version'>, score: StepTotals, at: number): void {
    const make = (): SkillScore => ({ ...skill, firstAt: at, lastAt: at, ...emptyStepTotals() });
    const sum = getOrCreate(this.#skills, `${skill.version} ${skill.id}`, make);
    addStepTotals(sum, score);
    Object.assign(sum, { firstAt: Math.min(sum.firstAt, at), lastAt: Math.max(sum.lastAt, at) });
  }

  #addGate(history: RunGate): void {
    const { gate, attempts } = history;
    const make = (): GateTotal => ({ gate, steps: 0, passedFirst: 0, attempts: 0, passed: 0, failed: 0 });
    const total = getOrCreate(this.#totals, gate, make);
    total.steps++;
    total.passedFirst += Number(attempts[0]?.result === 'passed');
    total.attempts += attempts.length;
    for (const { result } of attempts) if (result === 'passed' || result === 'failed') total[result]++;
    const kept = this.#gates[attempts.every(({ result }) => result === 'passed') ? 'allPassed' : 'notPassed'];
    if (kept.length < MAX_GATE_HISTORIES) kept.push(history);
  }
}

function toRetroRun(name: string, run: Run): RetroRun {
  const scores = computeRunScores(name, run);
  return {
    ...scores,
    startedAt: (run.started ?? run.finished)?.at ?? 0,
    owners: findPromptOwners(run, scores),
    phase: getRunStatus(run).phase,
    template: run.started?.policy?.template,
    usage: run.usage,
    reused: [...run.steps.values()].filter(({ reused }) => reused).length,
  };
}
