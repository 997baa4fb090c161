import { expect, it } from 'vitest';
import { markersIn, promptInput, twoLayerLibrary, type PromptOptions } from '../../tests/support/prompt.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { loadCatalogFolder } from '../catalog/load/folder.ts';
import type { TranscriptMessage } from '../run/transcript.ts';
import { composePrompt } from './compose.ts';
import { composeFollowUp } from './follow-up.ts';

interface Turn {
  read?: object;
  isError?: boolean;
}

/** Simulates the agent loop over these turns. Returns each follow-up, keyed by the turn that it came after. */
function play(turns: Turn[], options: PromptOptions = {}, more: Record<string, string> = {}) {
  const catalog = loadCatalogFolder(scratch({ ...twoLayerLibrary, ...more }));
  const input = promptInput(catalog, { skills: ['team-web'], complexity: 'simple', ...options });
  const { prompt } = composePrompt(input);
  const messages: TranscriptMessage[] = [];
  const added: Record<number, string> = {};
  for (const [at, { read, isError = false }] of turns.entries()) {
    const name = read ? 'read_skill' : 'other';
    messages.push(
      { role: 'assistant', parts: [{ type: 'call', id: 'call', name, input: read }] },
      { role: 'tool', results: [{ callId: 'call', name, text: 'result', isError }] },
    );
    const text = composeFollowUp(input, { prompt, messages });
    if (text === undefined) continue;
    added[at + 1] = text;
    messages.push({ role: 'user', text });
    expect(composeFollowUp(input, { prompt, messages })).toBeUndefined();
  }
  return added;
}

const plain = (length: number): Turn[] => Array.from({ length }, () => ({}));
const markersBy = (added: Record<number, string>) =>
  Object.fromEntries(Object.entries(added).map(([turn, text]) => [turn, markersIn(text)]));
const failed = { isError: true };
const playbook = ['team-web/resources/error-playbook.md', '_shared/core/lessons-learned.md'];

it('adds the playbook and the lessons after the first failed call, and not again', () => {
  expect(markersBy(play([{}, failed, failed, {}]))).toEqual({ 2: playbook });
});

it('adds nothing after an error where a retry began with the playbook', () => {
  expect(play([failed], { failures: [{ reason: 'Crashed', message: '', retryable: true }] })).toEqual({});
});

it('adds each higher tier once, as the step exceeds its expected turns', () => {
  const added = play(plain(30), { description: 'Change the styling.' });
  expect(markersBy(added)).toEqual({
    5: ['team-web/resources/colour-rules.md', 'team-web/resources/examples.md'],
    15: ['team-web/resources/tech-stack.md', 'team-web/stack/snippets.md'],
  });
  expect(added[15]).toMatch(/- Read before you finish, from team-web: \.\.\/_shared\/core\/common-checklist\.md$/);
});

it('counts turns from the complexity that the step began with', () => {
  expect(Object.keys(play(plain(30), { complexity: 'medium' }))).toEqual(['15']);
  expect(play(plain(30), { complexity: 'complex' })).toEqual({});
});

it('does not repeat a file that the model has read', () => {
  const added = play([{ read: { id: 'team-web', path: 'error-playbook.md' } }, failed]);
  expect(markersBy(added)).toEqual({ 2: ['_shared/core/lessons-learned.md'] });
});

it('covers a skill on demand only once the model has opened it', () => {
  const options = { skills: [], skillsOnDemand: ['team-web'] };
  expect(play([{ read: { id: 'team-web', path: 'absent.md' }, isError: true }], options)).toEqual({});
  expect(markersBy(play([{ read: { id: 'team-web' } }, failed], options))).toEqual({ 2: playbook });
});

it('only names a file that does not fit the context window', () => {
  const large = { 'team-web/resources/error-playbook.md': 'word '.repeat(2000) };
  const added = play([failed], { agent: { contextWindow: 2000 } }, large);
  expect(markersBy(added)).toEqual({ 1: ['_shared/core/lessons-learned.md'] });
  expect(added[1]).toContain('- Read now, from team-web: resources/error-playbook.md');
});

it('adds nothing to a step without skills', () => {
  expect(play([failed, ...plain(20)], { skills: [] })).toEqual({});
});
