import { describe, expect, it } from 'vitest';
import { markersIn, promptInput, twoLayerLibrary, type PromptOptions } from '../../tests/support/prompt.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { loadCatalogFolder } from '../catalog/load/folder.ts';
import { composePrompt } from './compose.ts';
import { estimateTokens } from './tokens.ts';

const compose = (options: PromptOptions, files = {}) =>
  composePrompt(promptInput(loadCatalogFolder(scratch(files)), options));

describe('an item', () => {
  const item = '{"file":"a.ts","note":"{topic}"}';

  it('fills its placeholders, in one pass', () => {
    const { prompt } = compose({
      item,
      inputs: { topic: 'T' },
      description: '{item.note} {topic}',
      acceptance: ['{item.file}'],
    });
    expect(prompt.user).toMatch(/^\{topic\} T\n\n---\n## Acceptance.*- a\.ts$/s);
  });

  it('is shown whole if the description has no placeholder for it', () => {
    expect(compose({ item }).prompt.user).toBe(`Say hello.\n\n---\n## The item to work on\n${item}`);
  });

  it('is shown whole, with a warning, where it lacks a field', () => {
    const { prompt, warnings } = compose({ item, description: 'Review {item.path}.' });
    expect([prompt.user.includes(item), warnings]).toEqual([true, [expect.stringContaining('no {item.path}')]]);
  });
});

it.each(['Whole', 'Previous'] as const)('labels failed and skipped dependencies (%s)', (dependencyOutputs) => {
  const dependencies = [
    { id: 'a', output: '', phase: 'Failed' as const, message: 'It broke.' },
    { id: 'b', output: '', phase: 'Skipped' as const },
  ];
  expect(compose({ dependencies, dependencyOutputs }).prompt.user.split('\n\n---\n').slice(1)).toEqual([
    '## Step "a" failed\nIt has no output. The reason:\nIt broke.',
    '## Step "b" was skipped\nIt has no output.',
  ]);
});

it("includes an approver's note verbatim, and omits an approval without one", () => {
  const approval = { to: 'AwaitingApproval', question: 'Go?', by: 'approver' } as const;
  expect(compose({ replies: [approval] }).prompt.user).toBe('Say hello.');
  expect(compose({ inputs: { x: 'y' }, replies: [{ ...approval, note: 'Mind {x}.' }] }).prompt.user).toContain(
    'approver approved this step ("Go?"), and wrote:\nMind {x}.',
  );
});

it('loads the clarification protocol only with the ask tool, which adds no workspace section', () => {
  const path = '_shared/core/clarification-protocol.md';
  const userOf = (tools: string[]) =>
    compose({ skills: ['team-web'], tools }, { ...twoLayerLibrary, [path]: `<${path}>` }).prompt.user;
  expect([[], ['ask']].map((tools) => markersIn(userOf(tools)).includes(path))).toEqual([false, true]);
  expect(userOf(['ask', 'delegate'])).not.toContain('## Workspace');
});

describe('outputs that do not fit', () => {
  const long = `START\n${'Some words. '.repeat(3000)}\n## Risks\n${'More words. '.repeat(3000)}FINISH`;
  const dependencies = [
    { id: 'long', output: long },
    { id: 'short', output: 'Brief.' },
    { id: 'list', output: JSON.stringify(Array.from({ length: 5000 }, (_, at) => at)), json: true },
  ];

  it('are passed as hand-offs, and the short ones whole', () => {
    const { prompt, omittedOutputs, warnings } = compose({
      dependencies,
      agent: { contextWindow: 4000 },
      listChangedFiles: (id) => [`${id}.md`],
    });
    expect([omittedOutputs, warnings.length]).toEqual([['long', 'list'], 2]);
    expect(estimateTokens(prompt.user)).toBeLessThan(2000);
    for (const part of [
      'START',
      'FINISH',
      '- long.md',
      `Risks (from character ${long.indexOf('## Risks') + 1})`,
      'Brief.',
      'a list of 5,000 items',
    ]) {
      expect(prompt.user).toContain(part);
    }
  });

  it('are shown whole if the window is large enough', () => {
    expect(compose({ dependencies, agent: { contextWindow: 100_000 } }).prompt.user).toContain(long);
  });

  it('point a coding agent to its context file', () => {
    const { prompt } = compose({ dependencies, agent: { type: 'command', command: 'cat', contextWindow: 4000 } });
    expect([prompt.user.includes('$SKILLWAVE_CONTEXT'), prompt.user.includes('read_output')]).toEqual([true, false]);
  });
});
