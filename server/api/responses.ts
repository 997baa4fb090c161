// The response bodies of the REST API, shared by the server and the web UI. Times are Unix milliseconds.
import type { RunAction } from '../../client/runs/advice.ts';
import type { ListedRun } from '../../client/runs/stored-run.ts';
import type { AttemptView, TimelineMark } from '../../client/runs/timeline.ts';
import type { LogLine } from '../../client/runs/transcript.ts';
import type { RunView, StatusLabel, StepView, WaveView } from '../../client/runs/view.ts';
import type { Reason } from '../../core/api/reasons.ts';
import type { StepSpec, StepWork } from '../../core/api/step.ts';
import type { SkillTokenCost } from '../../core/catalog/lint/lint.ts';
import type { Lesson } from '../../core/feedback/lesson.ts';
import type { Diagnostic } from '../../core/parse/diagnostics.ts';
import type { RoutedSkill } from '../../core/routing/router.ts';
import type { AccuracyEvent, DebtEvent } from '../../core/run/debt.ts';
import type { Command } from '../../core/run/events.ts';
import type { Health } from '../../core/run/health.ts';
import type { LoadedSkillText, Prompt } from '../../core/run/transcript.ts';

export interface ServerInfo {
  local: boolean;
  /** Where the runs are, for display. */
  place: string;
}

export interface RunRow extends ListedRun, Pick<RunView, 'usage' | 'finishedAt'> {
  /** The wave of the step in `trouble`, with that step's health. Otherwise the first of the least healthy waves. */
  worst?: WaveView;
  /** The id and message of the least healthy step, if it needs attention. */
  trouble?: string;
  /** The health of each wave. In a long run, the worst health of each range of waves. */
  strip: Health[];
  /** The status label of each cell of `strip`. */
  stripLabels: StatusLabel[];
}

export interface RunList {
  runs: RunRow[];
  warnings: string[];
}

export interface StepNode extends StepView {
  kind?: StepWork['kind'];
  dependsOn?: string[];
  marks?: TimelineMark[];
}

export type StepAction = 'approve' | 'reject' | 'answer' | 'feedback';

export interface RunHeader extends Omit<RunView, 'steps' | 'waves'> {
  name: string;
  /** The run that this one is a rerun of. */
  rerunOf?: string;
  /** The CLI commands that the web UI suggests, with the flags that locate the run. */
  commands: { rerun: string; retro: string };
  /** The clarification debt, in points. */
  debt: number;
  /** How many commands the run has accepted, including feedback. */
  decisionCount: number;
  /** The commands that the run would accept now. Permissions are checked only when one is sent. */
  actions: RunAction[];
  /** The run is past its `timeout` but has not been failed yet, so its steps accept no decision. */
  overdue: boolean;
  /** Why the log can't be read, if only the status is shown. */
  forbidden?: string;
  /** The error that stopped this server from executing the run. */
  fault?: string;
}

export interface RunUpdate extends RunHeader {
  /** Pass this as `since` in the next request. */
  revision: string;
  /** Whether `steps` has every step. Otherwise it has the changed ones, and `gone` has those no longer shown. */
  whole: boolean;
  steps: StepNode[];
  gone: string[];
  /** Set only with `whole`. */
  waves?: WaveView[];
}

/** The feedback on a run's steps, from users and detected by the run. Oldest first. */
export interface RunFeedback {
  debt: DebtEvent[];
  accuracy: AccuracyEvent[];
  lesson?: Lesson;
}

/** An accepted command other than feedback. */
export interface RunDecision extends Pick<Command, 'id' | 'action' | 'step' | 'wait' | 'by' | 'note' | 'budget'> {
  at: number;
  /** Set if the run suspended itself. */
  reason?: Reason;
}

export interface StepResponse {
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
  /** Pass this as `from` in the next request. */
  next: number;
  more: boolean;
}

/** The latest prompt of a step's main conversation. After it has expired, only `loaded` is known. */
export interface StepPromptResponse {
  prompt?: Pick<Prompt, 'system' | 'user' | 'complexity'> & { chars: number; tokens: number };
  loaded: LoadedSkillText[];
  expired: boolean;
}

export interface TextResponse {
  text: string | null;
}

export interface RunOutputResponse extends TextResponse {
  /** The step that produced it. Null if there is none, or if the log can't be read. */
  step: string | null;
}

export interface SkillRow {
  id: string;
  description: string;
  keywords: string[];
  format: 'entry' | 'SKILL.md';
  source: string;
  layer: string;
  /** The lower layers that have a skill with this id. */
  overrides: string[];
  editable: boolean;
  allowedTools: string[];
  modelInvocable: boolean;
  /** The skill's requirements, as phrases. `lacks` lists the unmet ones, as far as the server can tell. */
  gates: string[];
  lacks: string[];
  tokens: Omit<SkillTokenCost, 'id'>;
  problems: Diagnostic[];
}

export interface SkillList {
  skills: SkillRow[];
  /** Lowest precedence first. */
  layers: { name: string; skills: number; editable: boolean }[];
  /** Where new skills are created. Absent if no layer is editable. */
  folder?: string;
  /** Diagnostics that belong to no loaded skill, such as those of a file that failed to load. */
  problems: Diagnostic[];
  /** The definitions in editable folders that fail to load. One without a usable id is identified by its path. */
  notLoaded: { id: string; layer: string; source: string }[];
}

export interface SkillDetail extends SkillRow {
  /** The text that goes into a prompt, without frontmatter. */
  body: string;
  /** The skill's own files, starting with the one that has its body. `content` is the content of `path`. */
  files: string[];
  path: string;
  /** Null for a binary file. */
  content: string | null;
  version: string;
  /** False if the skill fails to load. `problems` then says why. */
  loads: boolean;
  /** The files outside the skill's folder that it can read, such as those in `_shared/`. */
  sharedFiles: string[];
}

export interface SkillPreview {
  /** The prompt of a step that uses only this skill. Absent if the skill does not load. */
  prompt?: string;
  tokens?: Omit<SkillTokenCost, 'id'>;
  problems: Diagnostic[];
}

/** What deleting a skill would do. */
export interface DeletionPlan {
  files: { path: string; version: string }[];
  /** The skill's files that are kept, with the entries that use them. */
  kept: { path: string; usedBy: string[] }[];
  /** Another definition with this id in the same folder, which runs get afterwards. */
  replacedBy?: string;
}

export interface RoutingResponse {
  skills: RoutedSkill[];
}
