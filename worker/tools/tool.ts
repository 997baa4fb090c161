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
  call(input: unknown, signal: AbortSignal): Promise<ToolOutput>;
}
