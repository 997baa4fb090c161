// What the REST API answers, for the server and the page alike. Times are milliseconds since 1970.
import type { Cost } from '../../core/catalog/lint/cost.ts';
import type { Problem } from '../../core/input/problem.ts';
import type { AccuracyEvent, DebtEvent } from '../../core/learning/events.ts';
import type { Lesson } from '../../core/learning/lesson.ts';
import type { Command } from '../../core/run/entry.ts';
import type { Health } from '../../core/run/health.ts';
import type { Spent } from '../../core/run/spending.ts';
import type { Loaded, Prompt } from '../../core/run/transcript.ts';
import type { StepSpec, Work } from '../../core/workflow/step.ts';
import type { Attempt, Mark } from '../runs/history.ts';
import type { Passage } from '../runs/passages.ts';
import type { ListedRun } from '../runs/runs.ts';
import type { Shown, ShownStep, ShownWave } from '../runs/shown.ts';
import type { StatusLabel } from '../runs/status-label.ts';

export interface About {
  local: boolean;
  /** Where the runs are, in words. */
  place: string;
}

export interface RunRow extends ListedRun, Pick<Shown, 'usage' | 'finishedAt'> {
  /** The wave of `trouble`, with that step's health. Otherwise the first of the least healthy waves. */
  worst?: ShownWave;
  /** What its least healthy step says, where that is in trouble. */
  trouble?: string;
  /** The health of each wave or, in a long run, the worst of each stretch of waves. */
  strip: Health[];
  /** The same, in the words that the page shows. */
  stripLabels: StatusLabel[];
}

export interface RunList {
  runs: RunRow[];
  warnings: string[];
}

export interface StepNode extends Omit<ShownStep, 'usage'> {
  /** A status has the dollars alone. */
  usage?: Partial<Spent> & Pick<Spent, 'usd'>;
  kind?: Work['kind'];
  dependsOn?: string[];
  marks?: Mark[];
}

export type RunAction = 'cancel' | 'retry' | 'suspend' | 'resume';
export type StepAction = 'approve' | 'reject' | 'answer' | 'feedback';

export interface RunHead extends Omit<Shown, 'steps' | 'waves'> {
  name: string;
  /** The run that this one runs again. */
  rerunOf?: string;
  /** The commands that the page advises, with the flags that say where the run is. */
  commands: { rerun: string; retro: string };
  /** Its clarification debt, in points. */
  debt: number;
  /** How many orders it has accepted, feedback included. */
  decisionCount: number;
  /** What the run would accept now. The user's rights are judged when one is sent. */
  actions: RunAction[];
  /** It is past its `timeout` and has not been ended yet, so its steps take no decision. */
  overdue: boolean;
  /** Why the log can't be read, where only the status is shown. */
  forbidden?: string;
  /** Why this server stopped carrying the run. */
  fault?: string;
}

export interface RunUpdate extends RunHead {
  /** To give as `since` next time. */
  revision: string;
  /** Whether `steps` has every step. Otherwise it has those that changed, and `gone` those that are shown no more. */
  whole: boolean;
  steps: StepNode[];
  gone: string[];
  /** Only with `whole`. */
  waves?: ShownWave[];
}

/** What people have said of a run's steps, and what the run has noticed itself. Oldest first. */
export interface Feedback {
  debt: DebtEvent[];
  accuracy: AccuracyEvent[];
  lesson?: Lesson;
}

/** A command that took effect, other than feedback. */
export interface RunDecision extends Pick<Command, 'id' | 'action' | 'step' | 'wait' | 'by' | 'note' | 'budget'> {
  at: number;
  /** Set where the run suspended itself. */
  reason?: string;
}

export interface StepDetail {
  spec: StepSpec;
  work: Work;
  /** An item's value, as JSON. */
  item?: string;
  attempts: Attempt[];
}

export interface Line extends Passage {
  at: number;
  attempt?: number;
}

export interface Transcript {
  lines: Line[];
  /** To give as `from` next time. */
  next: number;
  more: boolean;
}

/** The latest prompt of a step's own conversation. Once it has expired, only what it loaded is known. */
export interface StepPrompt {
  prompt?: Pick<Prompt, 'system' | 'user' | 'complexity'> & { chars: number; tokens: number };
  loaded: Loaded[];
  expired: boolean;
}

export interface Text {
  text: string | null;
}

export interface RunOutput extends Text {
  /** The step that it is from. Null where there is none, or the log can't be read. */
  step: string | null;
}

export interface SkillRow {
  id: string;
  description: string;
  keywords: string[];
  format: 'entry' | 'SKILL.md';
  source: string;
  layer: string;
  /** The lower layers whose skill of this id it replaces. */
  overrides: string[];
  editable: boolean;
  allowedTools: string[];
  modelInvocable: boolean;
  /** What it needs, as phrases. `lacks` is what is unmet, as far as this machine can tell. */
  gates: string[];
  lacks: string[];
  tokens: Omit<Cost, 'id'>;
  problems: Problem[];
}

export interface SkillList {
  skills: SkillRow[];
  /** The lowest first. */
  layers: { name: string; skills: number; editable: boolean }[];
  /** Where new skills go. Absent where nothing can be written. */
  folder?: string;
  /** Those of no loaded skill, such as of a file that did not load. */
  problems: Problem[];
}

export interface SkillDetail extends SkillRow {
  /** What is injected, without frontmatter. */
  body: string;
  /** Its own files, the one with its body first. `path` is the one that `content` is of. */
  files: string[];
  path: string;
  /** Null for a file that is no text. */
  content: string | null;
  version: string;
}

export interface SkillPreview {
  /** What a step that names only this skill is told. Absent where the skill does not load. */
  prompt?: string;
  tokens?: Omit<Cost, 'id'>;
  problems: Problem[];
}
