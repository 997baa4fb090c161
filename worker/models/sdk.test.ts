import { expect, it } from 'vitest';
import { toSdkCallOptions } from './sdk.ts';

it('never sends a model what a script printed', () => {
  const messages = [
    { role: 'user', text: 'Work.' },
    { role: 'log', text: 'Built.' },
  ] as const;
  expect(toSdkCallOptions({ system: '', messages, refused: new Set() }).prompt).toEqual([
    { role: 'user', content: [{ type: 'text', text: 'Work.' }] },
  ]);
});
