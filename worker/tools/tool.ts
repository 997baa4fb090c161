export interface ToolOutput {
  text: string;
  /** Tells the model that the call failed. The step goes on. */
  isError?: boolean;
}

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
  call(input: unknown, signal: AbortSignal): Promise<ToolOutput>;
}
