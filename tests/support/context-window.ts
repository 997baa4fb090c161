import type { Reply, SeenRequest } from './model-server.ts';

export const isHandOff = ({ system }: SeenRequest) => system.startsWith('You write the hand-off');

/** About 200,000 characters of prose, which is some 50,000 tokens, with a code word in every 2,000 or so. */
export function longText(words = 100) {
  const filler = 'The river ran past the mill and on through the quiet fields to the sea.\n'.repeat(28);
  const codes = Array.from({ length: words }, (_, at) => `code-${((at + 1) * 7919) % 10_007}x`);
  return { text: codes.map((code) => `${code}\n${filler}`).join(''), answer: codes.toSorted().join(' ') };
}

/**
 * A stateless model that follows the latest "read on" notice, and answers with the code words in its context. The
 * answer is complete only if no page and no hand-off was lost.
 */
export function readingModel(request: SeenRequest, first: { name: string; input: object }): Exclude<Reply, string> {
  const codes = [...new Set(request.text.match(/code-\d+x/g))].sort().join(' ');
  const signs = [...request.text.matchAll(/To read on, call (\w+) with (\{.*?\})\.\]|THE END/g)];
  const [sign, name, input] = signs.find(([found]) => found === 'THE END') ?? signs.at(-1) ?? [];
  if (isHandOff(request)) return { text: `## Done\n${codes}\n## Remaining\n${sign ?? 'All.'}` };
  if (sign === 'THE END') return { text: codes };
  return { calls: [name ? { name, input: JSON.parse(input!) } : first] };
}

interface WindowOptions {
  window: number;
  charsPerToken?: number;
  /** Whether replies include token counts. */
  counts?: boolean;
  /** Whether an overflow error states the window's size. */
  tells?: boolean;
}

/**
 * A server with a context window. It records the sizes of the requests that it answers and of those that it rejects.
 */
export function withContextWindow(limit: WindowOptions, reply: (request: SeenRequest) => Exclude<Reply, string>) {
  const { window, charsPerToken = 4, counts = true, tells = true } = limit;
  const [answered, refused]: [number[], number[]] = [[], []];
  function serve(request: SeenRequest): Reply {
    const input = Math.ceil((request.text + JSON.stringify(request.body.tools ?? '')).length / charsPerToken);
    (input > window ? refused : answered).push(input);
    if (input <= window) return { ...reply(request), usage: counts ? { input, output: 20 } : null };
    const message = tells
      ? `This model's maximum context length is ${window} tokens. However, your messages resulted in ${input} tokens.`
      : 'Your input exceeds the context window of this model.';
    return { status: 400, body: { error: { message, code: 'context_length_exceeded' } } };
  }
  return { serve, answered, refused };
}
