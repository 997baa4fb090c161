import { count } from '../../core/input/text.ts';
import type { Assignment } from '../../core/run/assignment.ts';
import { StepFailure } from '../attempt.ts';
import { turnsIn } from './conversation.ts';

export const OUT_OF_TURNS = 'MaxTurnsExceeded';

/** An allowance of turns, which several conversations may share. */
export interface Turns {
  taken: number;
  /** Throws where none is left. */
  check(): void;
}

export const SUBAGENT_THREAD = 'delegate';

/** A step's `maxTurns`, over all its attempts, its fresh contexts and its subagents. */
export function turnsOfStep({ checkpoints, failures }: Assignment, maxTurns: number): Turns {
  const counted = checkpoints.filter(({ thread }) => thread === undefined || thread.startsWith(SUBAGENT_THREAD));
  // Running out is lasting, so only a person's retry follows it and earns more.
  const limit = maxTurns * (1 + failures.filter(({ reason }) => reason === OUT_OF_TURNS).length);
  return {
    taken: turnsIn(counted.flatMap(({ messages }) => messages)),
    check() {
      if (this.taken < limit) return;
      const message =
        `The model was still calling tools after ${count(this.taken, 'turn')}, and the step's maxTurns is ${maxTurns}. ` +
        `Raise maxTurns in the step or in defaults, or retry the run to go on from here for ${maxTurns} more.`;
      throw StepFailure.lasting(OUT_OF_TURNS, message);
    },
  };
}
