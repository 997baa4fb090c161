import { byText } from '../catalog/catalog.ts';
import { reviewerAccuracies } from '../learning/accuracy.ts';
import type { Accuracy } from '../learning/accuracy.ts';
import { agentDebts } from '../learning/debt.ts';
import type { AgentDebt } from '../learning/debt.ts';
import { scoresOf } from '../learning/scores.ts';
import type { Commit } from '../run/entry.ts';
import { fold } from '../run/fold.ts';
import type { Run } from '../run/run.ts';
import type { Spent } from '../run/spending.ts';
import { standingOf } from '../run/summary.ts';
import type { RunPhase } from '../run/summary.ts';
import { gateKinds, gatesTried } from './gates.ts';
import type { GateKind, TriedGate } from './gates.ts';
import { addScore, noScore, outcomesOf } from './outcome.ts';
import type { Outcome, Score } from './outcome.ts';
import { proposalsOf, subjectsOf } from './proposals.ts';
import type { Judged, Proposal } from './proposals.ts';

/** How many gates keep their attempts: so many of those that passed at once, and so many others. All are counted. */
export const GATES_KEPT = 5000;

export interface RunLine extends Judged {
  phase: RunPhase;
  template?: string;
  usage: Spent;
  /** How many of its steps a rerun took from an earlier run. They count nowhere else. */
  reused: number;
}

export interface SkillScore extends Score {
  id: string;
  /** Absent where the run's log does not have it. */
  version?: string;
  /** When the first and the last run with this version started. */
  firstAt: number;
  lastAt: number;
}

export interface GateTotal {
  gate: GateKind;
  /** How many steps tried it, and how many of those passed at their first attempt. */
  steps: number;
  passedFirst: number;
  attempts: number;
  passed: number;
  failed: number;
}

export type RunGate = TriedGate & { run: string };

/** What some runs come to. */
export interface Findings {
  /** Newest first. */
  runs: RunLine[];
  agents: AgentDebt[];
  reviewers: Accuracy[];
  /** By id, and each skill's versions oldest first. */
  skills: SkillScore[];
  /** The most used first. */
  fingerprints: Outcome[];
  gateTotals: GateTotal[];
  /** First those that did not pass at once. */
  gates: RunGate[];
  proposals: Proposal[];
}

export const passedAtOnce = ({ attempts }: TriedGate): boolean => attempts.every(({ result }) => result === 'passed');

/** Sums up runs one at a time. It keeps sums and events, and nothing of a run's steps, outputs or transcripts. */
export class Retro {
  readonly #runs: RunLine[] = [];
  readonly #skills = new Map<string, SkillScore>();
  readonly #fingerprints = new Map<string, Outcome>();
  readonly #totals = new Map<GateKind, GateTotal>();
  readonly #gates: Record<'troubled' | 'smooth', RunGate[]> = { troubled: [], smooth: [] };

  /** A log that makes no sense throws, and then adds nothing. */
  add(name: string, commits: readonly Commit[]): void {
    const run = fold(commits);
    const [line, outcomes, gates] = [lineOf(name, run), outcomesOf(run), gatesTried(commits, run)];
    const versions = new Map(run.pin?.versions);
    this.#runs.push(line);
    for (const outcome of outcomes) {
      addScore(
        held(this.#fingerprints, outcome.fingerprint, () => ({ ...outcome, ...noScore() })),
        outcome,
      );
      for (const id of outcome.skills) this.#addSkill({ id, version: versions.get(id) }, outcome, line.startedAt);
    }
    for (const gate of gates) this.#addGate({ run: name, ...gate });
  }

  findings(): Findings {
    const runs = this.#runs.toSorted((a, b) => b.startedAt - a.startedAt);
    const reviewers = reviewerAccuracies(runs);
    return {
      runs,
      agents: agentDebts(runs),
      reviewers,
      skills: [...this.#skills.values()].sort((a, b) => byText(a.id, b.id) || a.firstAt - b.firstAt),
      fingerprints: [...this.#fingerprints.values()].sort(
        (a, b) => b.steps - a.steps || byText(a.fingerprint, b.fingerprint),
      ),
      gateTotals: gateKinds.flatMap((gate) => this.#totals.get(gate) ?? []),
      gates: [...this.#gates.troubled, ...this.#gates.smooth],
      proposals: proposalsOf(runs, reviewers),
    };
  }

  #addSkill(skill: Pick<SkillScore, 'id' | 'version'>, score: Score, at: number): void {
    const make = (): SkillScore => ({ ...skill, firstAt: at, lastAt: at, ...noScore() });
    const sum = held(this.#skills, `${skill.version} ${skill.id}`, make);
    addScore(sum, score);
    Object.assign(sum, { firstAt: Math.min(sum.firstAt, at), lastAt: Math.max(sum.lastAt, at) });
  }

  #addGate(tried: RunGate): void {
    const { gate, attempts } = tried;
    const make = (): GateTotal => ({ gate, steps: 0, passedFirst: 0, attempts: 0, passed: 0, failed: 0 });
    const total = held(this.#totals, gate, make);
    total.steps++;
    total.passedFirst += Number(attempts[0]?.result === 'passed');
    total.attempts += attempts.length;
    for (const { result } of attempts) if (result === 'passed' || result === 'failed') total[result]++;
    const kept = this.#gates[passedAtOnce(tried) ? 'smooth' : 'troubled'];
    if (kept.length < GATES_KEPT) kept.push(tried);
  }
}

function lineOf(name: string, run: Run): RunLine {
  const scores = scoresOf(name, run);
  return {
    ...scores,
    startedAt: (run.started ?? run.finished)?.at ?? 0,
    subjects: subjectsOf(run, scores),
    phase: standingOf(run).phase,
    template: run.started?.policy?.template,
    usage: run.usage,
    reused: [...run.steps.values()].filter(({ reused }) => reused).length,
  };
}

function held<Key, Value>(map: Map<Key, Value>, key: Key, make: () => Value): Value {
  const value = map.get(key) ?? make();
  map.set(key, value);
  return value;
}
