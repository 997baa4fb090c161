import { expect, it } from 'vitest';
import { callOptions } from './sdk-request.ts';

it('never sends a model what a script printed', () => {
  const messages = [
    { role: 'user', text: 'Work.' },
    { role: 'log', text: 'Built.' },
  ] as const;
  expect(callOptions({ system: '', messages, refused: new Set() }).prompt).toEqual([
    { role: 'user', content: [{ type: 'text', text: 'Work.' }] },
  ]);
});
