import type { Model } from './model.ts';
import { withinOutputLimit } from './reply.ts';

/** No model: it answers with its system prompt and what the user said. */
export const echoModel: Readonly<Model> = {
  name: 'echo',
  async call({ system, messages }, attempt) {
    attempt.signal.throwIfAborted();
    const said = messages.flatMap((message) => (message.role === 'user' ? [message.text] : []));
    const text = [system, ...said].filter(Boolean).join('\n\n');
    return withinOutputLimit({
      parts: [{ type: 'text', text }],
      usage: { model: 'echo', inputTokens: 0, outputTokens: 0 },
    });
  },
};
