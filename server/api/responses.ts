// What the REST API answers, for the server and the page alike. Times are milliseconds since 1970.
import type { ListedRun } from '../../client/runs/stored-run.ts';
import type { AttemptView, TimelineMark } from '../../client/runs/timeline.ts';
import type { LogLine } from '../../client/runs/transcript.ts';
import type { RunView, StatusLabel, StepView, WaveView } from '../../client/runs/view.ts';
import type { StepSpec, StepWork } from '../../core/api/step.ts';
import type { SkillTokenCost } from '../../core/catalog/lint/lint.ts';
import type { Lesson } from '../../core/feedback/lesson.ts';
import type { Diagnostic } from '../../core/parse/diagnostics.ts';
import type { RoutedSkill } from '../../core/routing/router.ts';
import type { AccuracyEvent, DebtEvent } from '../../core/run/debt.ts';
import type { Command } from '../../core/run/events.ts';
import type { Health } from '../../core/run/health.ts';
import type { UsageTotal } from '../../core/run/spending.ts';
import type { LoadedSkillText, Prompt } from '../../core/run/transcript.ts';

export interface ServerInfo {
  local: boolean;
  /** Where the runs are, in words. */
  place: string;
}

export interface RunRow extends ListedRun, Pick<RunView, 'usage' | 'finishedAt'> {
  /** The wave of `trouble`, with that step's health. Otherwise the first of the least healthy waves. */
  worst?: WaveView;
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

export interface StepNode extends Omit<StepView, 'usage'> {
  /** A status has the dollars alone. */
  usage?: Partial<UsageTotal> & Pick<UsageTotal, 'usd'>;
  kind?: StepWork['kind'];
  dependsOn?: string[];
  marks?: TimelineMark[];
}

export type RunAction = 'cancel' | 'retry' | 'suspend' | 'resume';
export type StepAction = 'approve' | 'reject' | 'answer' | 'feedback';

export interface RunHeader extends Omit<RunView, 'steps' | 'waves'> {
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

export interface RunUpdate extends RunHeader {
  /** To give as `since` next time. */
  revision: string;
  /** Whether `steps` has every step. Otherwise it has those that changed, and `gone` those that are shown no more. */
  whole: boolean;
  steps: StepNode[];
  gone: string[];
  /** Only with `whole`. */
  waves?: WaveView[];
}

/** What people have said of a run's steps, and what the run has noticed itself. Oldest first. */
export interface RunFeedback {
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
  work: StepWork;
  /** An item's value, as JSON. */
  item?: string;
  attempts: AttemptView[];
}

export interface TranscriptLine extends LogLine {
  at: number;
  attempt?: number;
}

export interface TranscriptPage {
  lines: TranscriptLine[];
  /** To give as `from` next time. */
  next: number;
  more: boolean;
}

/** The latest prompt of a step's own conversation. Once it has expired, only what it loaded is known. */
export interface StepPromptResponse {
  prompt?: Pick<Prompt, 'system' | 'user' | 'complexity'> & { chars: number; tokens: number };
  loaded: LoadedSkillText[];
  expired: boolean;
}

export interface TextResponse {
  text: string | null;
}

export interface RunOutputResponse extends TextResponse {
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
  tokens: Omit<SkillTokenCost, 'id'>;
  problems: Diagnostic[];
}

export interface SkillList {
  skills: SkillRow[];
  /** The lowest first. */
  layers: { name: string; skills: number; editable: boolean }[];
  /** Where new skills go. Absent where nothing can be written. */
  folder?: string;
  /** Those of no loaded skill, such as of a file that did not load. */
  problems: Diagnostic[];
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
  tokens?: Omit<SkillTokenCost, 'id'>;
  problems: Diagnostic[];
}

// The answers of the skills' routes, beyond what `../api.ts` has.

export interface SkillListing extends SkillList {
  /** The definitions in editable folders that do not load. One that has no id of its own goes by its path. */
  notLoaded: { id: string; layer: string; source: string }[];
}

export interface OpenedSkill extends SkillDetail {
  /** False where it does not load. `problems` then says why. */
  loads: boolean;
  /** The files outside its folder that it can read, such as those of `_shared/`. */
  sharedFiles: string[];
}

export interface FileVersion {
  path: string;
  version: string;
}

/** What deleting a skill would do. */
export interface DeletionPlan {
  files: FileVersion[];
  /** Its files that stay, with the entries that use them. */
  kept: { path: string; usedBy: string[] }[];
  /** The other definition in its folder that runs get afterwards. */
  replacedBy?: string;
}

export interface RoutingResponse {
  skills: RoutedSkill[];
}
