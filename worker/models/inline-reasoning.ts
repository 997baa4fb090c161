// Reasoning that came in a reply's text is stored as reasoning, and goes back to the model in its tags.
import { extractLaterReasoning, splitReasoning } from '../../core/input/reasoning.ts';
import type { Message, Part } from '../../core/run/transcript.ts';
import { textOf } from './model.ts';

export function separateReasoning(parts: Part[]): Part[] {
  const text = textOf(parts);
  const leading = splitReasoning(text);
  const { blocks, answer } = extractLaterReasoning(leading?.answer ?? text);
  if (!leading && blocks.length === 0) return parts;
  const { open, close } = leading ?? { open: '<think>', close: '</think>' };
  const reasoning = (leading ? [leading.reasoning, ...blocks] : blocks).join('\n');
  const first = parts.findIndex(({ type }) => type === 'text');
  return parts.flatMap((part, at): Part[] => {
    if (at !== first) return part.type === 'text' ? [] : [part];
    const thought: Part = { type: 'reasoning', text: reasoning, attached: { ...part.attached, tags: { open, close } } };
    return answer === '' ? [thought] : [thought, { type: 'text', text: answer }];
  });
}

/** A server that never sent a field for reasoning may refuse one. */
export function restoreReasoning(message: Message): Message {
  if (message.role !== 'assistant') return message;
  const thought = message.parts.find(({ attached }) => attached?.tags);
  if (thought?.type !== 'reasoning') return message;
  const { tags = {}, ...attached } = thought.attached ?? {};
  const text = [tags.open, thought.text, tags.close, textOf(message.parts)].join('');
  const parts = message.parts.flatMap((part): Part[] => {
    if (part === thought) return [{ type: 'text', text, attached }];
    return part.type === 'text' ? [] : [part];
  });
  return { ...message, parts };
}
