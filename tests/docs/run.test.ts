import { expect, it } from 'vitest';
import { setUpLocalCli } from '../support/local.ts';
import type { SeenRequest } from '../support/model-server.ts';
import { workflowIn } from './blocks.ts';
import { pages, typedIn } from './manual.ts';
import { expectToWork } from './session.ts';

const plan = JSON.stringify({ steps: [{ description: 'Do it.' }] });
const reply = ({ text }: SeenRequest) => (text.includes('plan_summary') ? plan : 'ok');

/** A repository, a server or a program that only the reader has. */
const NEEDS_MORE = /\b(url|baseUrl|command):/;

const workflows = pages
  .flatMap(({ blocks }) => blocks)
  .filter(({ text, marks }) => !marks.unchecked && !marks.file && !NEEDS_MORE.test(text))
  .flatMap((block) => ({ place: block.place, manifest: workflowIn(block) }))
  .filter(({ manifest }) => manifest);

it.each(workflows)('the workflow at $place succeeds, or waits for a person', async ({ manifest }) => {
  const { shell, file } = await setUpLocalCli(reply);
  const anthropic = 'export ANTHROPIC_BASE_URL="$OLLAMA_HOST" ANTHROPIC_API_KEY=test-key';
  const { status, stderr } = await shell(`${anthropic}; skillwave run ${file('example.yaml', manifest!)}`);
  expect(status, stderr).toBe(status === 3 && manifest!.includes('approval:') ? 3 : 0);
});

it.each(pages.filter(({ blocks }) => blocks.some(({ marks }) => 'run' in marks)))(
  'the commands of $path work as written, in their order',
  async ({ blocks }) => expectToWork(blocks, 'run', await setUpLocalCli(reply), expect),
);

it("each file of a page is named by one of that page's commands, which are its check", () => {
  const unread = pages.flatMap(({ blocks }) => {
    const typed = blocks
      .filter(({ marks }) => 'run' in marks)
      .map(typedIn)
      .join();
    return blocks.filter(({ marks: { file } }) => file && !typed.includes(file.split('/')[0]!));
  });
  expect(unread.map(({ place }) => place)).toEqual([]);
});
