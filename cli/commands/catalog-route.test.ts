import { expect, it } from 'vitest';
import { scratch } from '../../tests/support/scratch.ts';
import { skillMdFile } from '../../tests/support/skills.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { catalogRoute, type CatalogRouteOptions } from './catalog.ts';

async function route(text: string, options: CatalogRouteOptions = {}, more: Record<string, string> = {}) {
  const dir = scratch({
    ...skillMdFile('sql', 'Tunes slow SQL.'),
    ...skillMdFile('reports', 'Reports in SQL.'),
    ...more,
  });
  const terminal = fakeTerminal();
  return { status: await catalogRoute(dir, text, options, terminal), ...terminal.printed };
}

it('prints the ranking as JSON, best first', async () => {
  const { skills } = JSON.parse((await route('sql', { output: 'json' })).stdout);
  expect(skills).toMatchObject([
    { id: 'sql', chosen: true, why: '"sql" in its id' },
    { id: 'reports', chosen: false },
  ]);
  expect(skills[0].score).toBeGreaterThan(skills[1].score);
});

it('prints a table, and says what the limit hides', async () => {
  const { stdout, stderr } = await route('sql', { limit: 1 });
  expect(stdout).toMatch(/^SKILL +SCORE +AUTO +WHY\nsql +[\d.]+ +yes +"sql" in its id\n$/);
  expect(stderr).toBe('Not shown: 1 weaker skill. Raise --limit to see more.\n');
});

it('succeeds with no rows if no skill matches', async () => {
  expect(JSON.parse((await route('bake bread', { output: 'json' })).stdout)).toEqual({ skills: [] });
  expect(await route('bake bread')).toEqual({ status: 0, stdout: '', stderr: 'No skill fits this task, among 2.\n' });
});

it('names the skills that it may not choose', async () => {
  const manual = skillMdFile('drop', 'Drops SQL tables.', '', { 'disable-model-invocation': true });
  expect((await route('sql', {}, manual)).stderr).toBe('Left out "drop": it has disable-model-invocation.\n');
});

it('names a file that did not load by a path that can be opened', async () => {
  expect((await route('sql', {}, { 'agent_skills/bad/SKILL.md': '---\nname: bad' })).stderr).toMatch(
    /^error: \/.*\/bad\/SKILL.md/,
  );
});

it('refuses a blank task', async () => {
  await expect(route(' ')).rejects.toThrow('TEXT: is blank');
});
