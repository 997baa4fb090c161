import type { Part } from '../../core/run/transcript.ts';
import type { Model } from './model.ts';
import { outputTooLarge, passesOutputLimit } from './reply.ts';

/** No model: it answers with its system prompt and what the user said. */
export const echoModel: Readonly<Model> = {
  name: 'echo',
  async call({ system, messages }, attempt) {
    attempt.signal.throwIfAborted();
    const said = messages.flatMap((message) => (message.role === 'user' ? [message.text] : []));
    const text = [system, ...said].filter(Boolean).join('\n\n');
    const parts: Part[] = [{ type: 'text', text }];
    if (passesOutputLimit(parts)) throw outputTooLarge();
    return { parts, usage: { model: 'echo', inputTokens: 0, outputTokens: 0, usd: 0 } };
  },
};
