import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { quoted } from '../../cli/text.ts';
import { laptop } from '../support/local.ts';
import type { SeenRequest } from '../support/model-server.ts';
import { repository } from '../support/paths.ts';
import { writeFiles } from '../support/scratch.ts';
import { workflowIn } from './blocks.ts';
import { pages, typedIn } from './manual.ts';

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
  const { shell, file } = await laptop(reply);
  const anthropic = 'export ANTHROPIC_BASE_URL="$OLLAMA_HOST" ANTHROPIC_API_KEY=test-key';
  const { status, stderr } = await shell(`${anthropic}; skillwave run ${file('example.yaml', manifest!)}`);
  expect(status, stderr).toBe(status === 3 && manifest!.includes('approval:') ? 3 : 0);
});

/** Without what differs from run to run: a run's random ending, and the widths of columns. */
const steady = (text: string) =>
  text
    .replaceAll(/-[0-9a-f]{6}\b/g, '-ENDING')
    .replaceAll(/ +/g, ' ')
    .trim();

const sessions = pages.filter(({ blocks }) => blocks.some(({ marks }) => 'run' in marks || marks.file));

it.each(sessions)('the commands of $path work as written, in their order', async ({ blocks }) => {
  const { folder, shell } = await laptop(reply);
  cpSync(join(repository, 'config'), join(folder, 'config'), { recursive: true });
  let current = folder;
  for (const [index, block] of blocks.entries()) {
    const { place, language, text, marks } = block;
    if (marks.file) {
      const later = blocks.slice(index).filter((each) => 'run' in each.marks);
      expect(later.map(typedIn).join(), `No command reads ${place}`).toContain(marks.file.split('/')[0]);
      writeFiles(current, { [marks.file]: text });
    }
    if (!('run' in marks)) continue;
    const opening = `set -e; cd ${quoted(current)}; trap 'pwd > "$HOME/.current"' EXIT`;
    const { status, stdout, stderr } = await shell(`${opening}\n${typedIn(block)}`);
    expect(status, `${place}\n${stderr}`).toBe(Number(marks.status ?? 0));
    const shown = language === 'console' ? text.replaceAll(/^\$ .*\n/gm, '') : stdout;
    expect(steady(stdout), place).toBe(steady(shown));
    current = readFileSync(join(folder, '.current'), 'utf8').trim();
  }
});
