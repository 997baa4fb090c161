export interface ToolOutput {
  text: string;
  /** Tells the model that the call failed. The step goes on. */
  isError?: boolean;
}

/** Where a call is in its conversation, the same in every attempt. Both count from 1. */
export interface Place {
  turn: number;
  call: number;
}

/** Why a call is stopped while its step goes on: it showed no sign of life for the step's `stallTimeout`. */
export class Interrupted extends Error {}

/** Something that a model may call. */
export interface Tool {
  /** Legal for every provider: at most 64 letters, digits, `_` and `-`. */
  name: string;
  description: string;
  /** JSON Schema of an object. `call` checks its own input. */
  inputSchema: Record<string, unknown>;
  /**
   * What a call can change; absent where it only reads. Changes to the workspace are undone by a crash, so such a call
   * can be made again. One that reaches outside it can't.
   */
  effects?: 'workspace' | 'outside';
  /**
   * A call keeps its own state in the step's checkpoints, so it is simply made again after a pause or a crash. All that
   * comes before it in its turn is committed first, and its result before anything after it begins.
   */
  resumable?: true;
  /** In its input, each number that a double would change is an `ExactNumber`. */
  exactNumbers?: true;
  /** The signal aborts with an `Interrupted` where the call has hung. */
  call(input: unknown, signal: AbortSignal, place?: Place): Promise<ToolOutput>;
}
