import { expect, it } from 'vitest';
import { findStubs } from './stubs.ts';

const inOutput = (output: string, ...seen: string[]) => findStubs({ output }, () => ({ shown: seen }));
const inFile = (path: string, ...lines: string[]) =>
  findStubs(
    {
      output: 'Done.',
      changes: `diff --git a/${path} b/${path}\n--- a/${path}\n+++ b/${path}\n@@ -1 +1 @@\n${lines.join('\n')}\n`,
    },
    () => ({ shown: [] }),
  );

it.each([
  'TODO',
  'TODO: implement this',
  'TODO implement the parser',
  'Here is the report. TODO: fill in the figures.',
  '## Risks\n\n**TODO:** later',
  '- Owner: TBD',
  'function add(a, b) { // TODO: implement\n}',
  'function add(a, b) { /* TODO */ }',
  '```py\ndef add(a, b):\n    pass  # todo: implement\n```',
  'def add(a, b):\n    raise NotImplementedError',
  "throw new Error('Not implemented');",
  'throw new Error("not yet implemented");',
  'fn add() { todo!() }',
  '// ... rest of the code unchanged',
  '# your code here',
  'Dear [Insert name here],',
  'Lorem ipsum dolor sit amet.',
  'Not implemented yet.',
  'This is a stub.',
  '{"summary": "TODO: write it", "count": 3}',
])('finds the stub in %j', (output) => {
  expect(inOutput(output)).toHaveLength(1);
});

it.each([
  'The TODO in auth.ts on line 4 should be removed before merging.',
  '- `// TODO: implement` is left in src/add.ts.',
  'It still says "TODO: implement", and calls `todo!()`.',
  '> // TODO: implement',
  'No TODO or FIXME is left.',
  '# TODO app\nTODO list items are stored in a table. Add a todo: press Enter.',
  'const todo: Todo = { title }; // todo items are sorted',
  '## TODO\n- Buy milk\n- Call the bank',
  '{"status": "TODO", "kind": "stub"}',
  '<input placeholder="Your name here">',
  'The test uses a stub for the clock. Retries are not implemented by the client.',
  'See [add your key here](https://example.com).',
  'Todo el mundo lo sabe.',
])('finds none in %j', (output) => {
  expect(inOutput(output)).toEqual([]);
});

it('ignores only lines that the agent was shown, however they are quoted', () => {
  const review = '```ts\n  // TODO: handle errors\n// FIXME: slow\n```';
  expect(inOutput(review, '+// TODO: handle errors', 'src/a.ts:12: // FIXME: slow')).toEqual([]);
  expect(inOutput('Line 3 has a // TODO: handle errors comment.', '  // TODO: handle errors')).toEqual([]);
  expect(inOutput('TODO', 'Leave no TODO behind.')).toHaveLength(1);
});

it('ignores code quoted in a review, but finds a placeholder in the review itself', () => {
  const output = 'Left in a.py:\n```\n# TODO: cache\n```\n- b.ts:4 has // FIXME: slow\n\nTODO: write the verdict';
  expect(findStubs({ output }, () => ({ shown: [], reviews: true }))).toEqual([
    { where: 'the output', line: 'TODO: write the verdict' },
  ]);
});

it('looks only at the lines that a step added', () => {
  const lines = [' // TODO: old', '-// TODO: moved', '+  // TODO: moved', '-// TODO: gone', '+// TODO: new'];
  expect(inFile('src/a b.ts', ...lines)).toEqual([{ where: 'src/a b.ts', line: '// TODO: new' }]);
});

it.each([
  ['a.ts', '+// TODO(#412): drop after the migration'],
  ['a.py', '+    @abstractmethod', '+    def area(self):', '+        raise NotImplementedError'],
  ['a.ts', "+enum Status { TODO = 'TODO', DONE = 'DONE' }", "+  TODO: 'todo',", '+  status: TODO,'],
  ['TODO.md', '+TODO: paint the shed'],
  ['.agents/notes.md', '+TODO: the tests'],
  ['README.md', '+Comments such as `// TODO: x` are counted.'],
])('finds none in the added lines of %s (%s)', (path, ...lines) => {
  expect(inFile(path, ...lines)).toEqual([]);
});
