import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { describe } from 'vitest';
import { sample, samples } from '../support/paths.ts';
import { it, modelSpec } from './harness/test.ts';
import type { Fixtures } from './harness/test.ts';

/** Pushes a library, and returns what `read_skill` returned to a step for each of these files. */
async function pushAndRead(
  fixtures: Omit<Fixtures, 'folder'>,
  library: string,
  files: { id: string; path?: string }[],
) {
  const { space, serve, cli } = fixtures;
  const pushed = await cli(['catalog', 'push', library, '--name', 'library']);
  if (pushed.status !== 0) throw new Error(pushed.stderr);
  const calls = files.map((input) => ({ name: 'read_skill', input }));
  const model = await serve(({ turn }) => (turn === 1 ? { calls } : 'done'));
  const steps = [{ id: 'a', skillsOnDemand: [...new Set(files.map(({ id }) => id))], description: 'Read.' }];
  await space.run('read', { ...modelSpec, catalog: 'library', steps });
  const { messages } = model.requests[1]!.body as { messages: { role: string; content: string }[] };
  return messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
}

const readLastLine = (path: string) => readFileSync(path, 'utf8').trim().split('\n').at(-1)!;

describe.concurrent('a pushed library serves a step that reads from it', () => {
  it.skipIf(!samples)("oh-my-agent's", { tags: ['optional'] }, async ({ space, serve, cli, expect }) => {
    const path = 'resources/error-playbook.md';
    const [read] = await pushAndRead({ space, serve, cli }, sample('oh-my-agent/skills'), [
      { id: 'oma-backend', path },
    ]);
    expect(read).toContain(readFileSync(sample('oh-my-agent/skills/oma-backend', path), 'utf8').trim());
  });

  it.skipIf(!samples)("wshobson's", { tags: ['optional'] }, async ({ space, serve, cli, expect }) => {
    const id = 'helm-chart-scaffolding';
    const [read] = await pushAndRead({ space, serve, cli }, sample('wshobson-agents'), [{ id }]);
    expect(read).toContain(
      readLastLine(sample('wshobson-agents/plugins/kubernetes-operations/skills', id, 'SKILL.md')),
    );
  });

  it('of 30 MiB, with a binary file of 3 MiB', async ({ space, serve, cli, folder, expect }) => {
    const files: Record<string, string | Uint8Array> = { 'skill-7/assets/model.bin': randomBytes(3 * 2 ** 20) };
    for (let n = 0; n < 108; n++) {
      files[`skill-${n}/SKILL.md`] = `---\nname: skill-${n}\ndescription: Handles case ${n}.\n---\nSee resources.\n`;
      files[`skill-${n}/resources/note.md`] = `The note of skill ${n}.`;
      files[`skill-${n}/resources/table.md`] = randomBytes(192 * 1024).toString('base64');
    }
    const [note, binary] = await pushAndRead({ space, serve, cli }, folder(files), [
      { id: 'skill-107', path: 'resources/note.md' },
      { id: 'skill-7', path: 'assets/model.bin' },
    ]);
    expect(note).toContain('The note of skill 107.');
    expect(binary).toContain('3 MiB');
  });
});
