import type { Reason } from '../../core/api/reasons.ts';
import type { Agent } from '../../core/catalog/agent.ts';
import type { Assignment } from '../../core/run/assignment.ts';
import type { StepProblem } from '../../core/run/report.ts';
import type { Prompt } from '../../core/run/transcript.ts';
import { formatCount } from '../../core/text.ts';
import { StepFailure } from '../attempt/attempt.ts';
import type { Model } from '../models/model.ts';
import type { Tool } from '../tools/tool.ts';
import type { Workspace } from '../workspace/workspace.ts';
import { countTurns, type Conversation } from './thread.ts';

/** The configuration of one agent loop: the step's own, a subagent's or a reviewer's. */
export interface LoopConfig {
  agent: Agent;
  model: Model;
  /** The tools to offer in the next turn, with results sized for this window. */
  tools(contextWindow?: number): readonly Tool[];
  turns: TurnBudget;
  /** Describes the task, for use in a hand-off request. */
  describeTask(): string;
  outputSchema?: Record<string, unknown>;
  workspace?: Pick<Workspace, 'delta' | 'changedFiles' | 'takeNotices' | 'hasUnsaved'>;
  /** The health problem to report whenever the model is not looping. */
  standingProblem?: StepProblem;
  /** A message to send to the model after a turn's results, if any. */
  followUp?(conversation: Conversation): string | undefined;
  /** Text that a fresh context must include verbatim. */
  reminder?(): string;
  /** Recomposes the prompt for a smaller window. */
  fitToWindow?(contextWindow: number): Prompt;
}

/** A limit on turns, which several conversations may share. */
interface TurnBudget {
  taken: number;
  /** Throws if no turns are left. */
  check(): void;
}

/** Failures that a conversation itself causes. In a subagent's or a reviewer's, they don't fail the step. */
export const CONVERSATION_FAILURES: readonly Reason[] = [
  'Stalled',
  'ContextOverflow',
  'OutputLimit',
  'EmptyReply',
  'ContentFiltered',
  'ToolCallMissing',
];

/** The prefix of a subagent's thread name. */
export const SUBAGENT_THREAD = 'delegate';

/** Applies a step's `maxTurns` across all of its attempts, fresh contexts and subagents. */
export function createTurnBudget({ checkpoints, failures }: Assignment, maxTurns: number): TurnBudget {
  const counted = checkpoints.filter(({ thread }) => thread === undefined || thread.startsWith(SUBAGENT_THREAD));
  // Running out of turns is a permanent failure, so each one was followed by a manual retry, which grants more.
  const limit = maxTurns * (1 + failures.filter(({ reason }) => reason === 'MaxTurnsExceeded').length);
  return {
    taken: countTurns(counted.flatMap(({ messages }) => messages)),
    check() {
      if (this.taken < limit) return;
      const message =
        `The model was still calling tools after ${formatCount(this.taken, 'turn')}, and the step's maxTurns is ${maxTurns}. ` +
        `Raise maxTurns in the step or in defaults, or retry the run to go on from here for ${maxTurns} more.`;
      throw StepFailure.permanent('MaxTurnsExceeded', message);
    },
  };
}
