const OVERFLOW =
  /context[ _](length|size|window|limit)|maximum context|prompt is too long|input is too long|maximum (model|prompt) length|input token count.*exceeds|tokens \+ .max_new_tokens|request_too_large/i;

/** Where servers name their window: llama.cpp, OpenAI and vLLM, Anthropic, Gemini, and Text Generation Inference. */
const WINDOWS = [
  /"n_ctx":\s*(\d+)/,
  /(?:maximum (?:context|model|prompt) length|context (?:size|length|window)) (?:is only |is |of |\()(\d+)/i,
  /> (\d+) maximum|context limit: \d+ \+ \d+ > (\d+)/i,
  /number of tokens allowed \(?(\d+)/i,
  /max_new_tokens. must be <= (\d+)/,
];

/** Whether an error's body says that the request passes the model's context window. */
export function tellsOfOverflow(body: string): boolean {
  return OVERFLOW.test(body);
}

/** The size of the window in tokens, where an overflow's body has it. */
export function windowIn(body: string): number | undefined {
  const sizes = WINDOWS.flatMap((pattern) => pattern.exec(body)?.slice(1) ?? []);
  return sizes.map(Number).find((size) => size > 0);
}
