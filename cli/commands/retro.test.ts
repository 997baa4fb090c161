import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { LocalRun } from '../../client/local/runs.ts';
import { loadCatalogFolder } from '../../core/catalog/load/folder.ts';
import type { RunEvent } from '../../core/run/events.ts';
import { encodeRecord } from '../../engine/log/record.ts';
import { launched, started, step, succeeded } from '../../tests/support/run.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { bodyIn, skillMd } from '../../tests/support/skills.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { createProgram } from '../program.ts';

const DAY = 86_400_000;
const work = step('work');
Object.assign(work.spec, { agent: 'writer', reviewer: 'judge', skills: ['api'] });
const finished: RunEvent = { kind: 'Finished', phase: 'Succeeded', cause: { reason: 'Done', message: '' } };

/** Stores these finished runs, a day apart, the last an hour ago. Commands run in this process. */
async function machine(...names: string[]) {
  const home = scratch();
  const catalog = scratch({ 'api/SKILL.md': skillMd('api'), 'api/checklist.md': '- [ ] Tests\n' });
  for (const [index, name] of names.entries()) {
    const { store } = new LocalRun(join(home, 'runs'), name);
    const template = name.startsWith('n') ? 'nightly' : undefined;
    const entries = [started([work], 20, { template }), launched('work', 1), succeeded('work'), finished];
    const [at, { signal }] = [Date.now() - (names.length - 1 - index + 1 / 24) * DAY, new AbortController()];
    await store.create(
      1,
      await encodeRecord({ sequence: 1, writer: 'w' }, { at, events: entries }, store.blobs, signal),
      signal,
    );
  }
  async function command(...args: string[]) {
    const terminal = fakeTerminal({ SKILLWAVE_HOME: home });
    let status;
    await createProgram(terminal, (ended) => (status = ended)).parseAsync([...args, '--local'], { from: 'user' });
    expect(status).toBe(0);
    return terminal.printed;
  }
  return {
    home,
    catalog,
    command,
    feedback: (run: string, event: string, note = '') => command('feedback', run, 'work', event, '--note', note),
    text: async (...args: string[]) => (await command('retro', ...args)).stdout,
    json: async (...args: string[]) => JSON.parse((await command('retro', ...args, '-o', 'json')).stdout),
  };
}

describe('clarification debt', () => {
  it('flags an agent at 30 in each of three runs in a row, and not before', async () => {
    const { feedback, json, text } = await machine('a', 'b', 'c');
    for (const run of ['a', 'a', 'a', 'b', 'b', 'b', 'c', 'c']) await feedback(run, 'clarify');
    expect((await json()).agents).toMatchObject([{ agent: 'writer', points: 80, flagged: false }]);
    expect(await text()).not.toContain('flagged');
    await feedback('c', 'clarify');
    expect((await json()).agents).toMatchObject([{ points: 90, streak: 3, flagged: true }]);
    expect(await text()).toMatch(/writer +90 +3 +30, 30, 30 +flagged for review/);
  });

  it('does not flag an agent whose streak is broken by a good run', async () => {
    const { feedback, json } = await machine('a', 'b', 'c', 'd');
    for (const run of ['a', 'c', 'd']) await feedback(run, 'redo');
    expect((await json()).agents).toMatchObject([{ points: 120, streak: 2, flagged: false }]);
  });

  it('proposes lessons from a debt of 50, as a patch that applies, and afterwards only newer ones', async () => {
    const { feedback, command, json, catalog } = await machine('a');
    const patch = () => command('retro', '--patch', '--catalog', catalog);
    await feedback('a', 'redo', 'Page with\r\n## cursors\u001B[2J');
    expect(await patch()).toEqual({ stdout: '', stderr: 'Nothing to add, from 1 run.\n' });
    await feedback('a', 'clarify', 'Times are UTC');
    expect((await json()).runs[0].debt).toMatchObject({ points: 50, lesson: { step: 'work' } });

    const { stdout, stderr } = await patch();
    expect(stderr).toBe(
      `2 lines to add, from 1 run. Read the patch, and apply it with: git -C ${catalog} apply < FILE\n`,
    );
    execFileSync('git', ['apply'], { cwd: catalog, input: stdout });
    expect(bodyIn(loadCatalogFolder(catalog), 'api').replaceAll(/ \(retro \w{8}\)/g, '')).toBe(
      'Body of api.\n\n## Lessons from past runs\n\n' +
        '- A person turned earlier work down: Page with ## cursors \\[2J\n- A person had to explain: Times are UTC',
    );
    expect((await patch()).stdout).toBe('');
    await feedback('a', 'correct', 'Sort by id');
    expect(await json('--catalog', catalog)).toMatchObject({
      proposals: [{ kind: 'lesson', text: expect.stringContaining('Sort by id'), file: 'api/SKILL.md' }],
      patch: { applied: 2 },
    });
  });
});

it('lists 20 rows of a table, and the others with --all', async () => {
  const names = Array.from({ length: 22 }, (_, index) => `r${index}`);
  const { command, text } = await machine(...names);
  for (const name of names) await command('feedback', name, 'work', 'blocked');
  expect(await text()).toMatch(/\n {2}r2 .*\n {2}…and 2 more\. --all lists them\.\n/);
  expect(await text('--all')).toMatch(/\n {2}r0 .*\n\nEvaluator/);
});

describe('evaluator accuracy', () => {
  it('suggests tuning at 30 and requires it at 50, over the last three runs alone', async () => {
    const { feedback, json, text } = await machine('old', 'a', 'b', 'c');
    const standing = async () => (await json()).reviewers.map(({ points, tuning }: never) => [points, tuning]);
    await feedback('old', 'false_negative');
    await feedback('a', 'false_positive');
    await feedback('b', 'severity_mismatch');
    expect(await standing()).toEqual([[25, 'none']]);
    await feedback('b', 'good_catch');
    await feedback('c', 'false_positive');
    expect(await standing()).toEqual([[30, 'suggested']]);
    expect(await text()).toMatch(/judge +30 +3 .*tuning suggested/);
    await feedback('c', 'missed_stub');
    expect(await standing()).toEqual([[50, 'required']]);
    expect(await text()).toContain('tuning required');
  });

  it.each([
    { event: 'false_negative', times: 3, kind: 'checklist', advice: 'add a checklist line' },
    { event: 'good_catch', times: 5, kind: 'pattern', advice: 'spread its pattern' },
  ])('proposes a $kind at $times times $event', async ({ event, times, kind, advice }) => {
    const { feedback, json, text, catalog } = await machine('old', 'a', 'b', 'c');
    await feedback('old', event, 'Too old');
    for (let given = 1; given < times; given++) await feedback(given % 2 ? 'a' : 'b', event, 'An N+1 query');
    expect(await json()).toMatchObject({ reviewers: [{ [kind]: false }], proposals: [] });
    await feedback('c', event, 'A reused token');
    expect(await json()).toMatchObject({ reviewers: [{ [kind]: true }], proposals: [{ kind }, { kind }] });
    expect(await text()).toContain(advice);

    execFileSync('git', ['apply'], { cwd: catalog, input: await text('--patch', '--catalog', catalog) });
    const checklist = readFileSync(join(catalog, 'api/checklist.md'), 'utf8');
    expect(checklist).toMatch(/^- \[ \] Tests\n\n## .*\n\n- \[ \] .*An N\+1 query.*\n- \[ \] .*A reused token.*\n$/);
  });
});

describe('selecting runs', () => {
  const names = ['n1', 'review-00000a', 'n2', 'review-00000b'];

  it.each([
    [[], ['review-00000b', 'n2', 'review-00000a', 'n1'], 0],
    [['n1', 'review', 'n1'], ['review-00000b', 'n1'], 0],
    [['--last', '1'], ['review-00000b'], 3],
    [['--since', '2d'], ['review-00000b', 'n2'], 0],
    [['--since', new Date(Date.now() - DAY / 2).toISOString()], ['review-00000b'], 0],
    [['--since', '2001-01-01', '--template', 'nightly', '--last', '1'], ['n2'], 1],
    [['--template', 'review'], ['review-00000b', 'review-00000a'], 0],
  ])('selects by %j', async (args, taken, olderRuns) => {
    const { json } = await machine(...names);
    expect(await json(...args)).toMatchObject({ runs: taken.map((name) => ({ name })), olderRuns });
  });

  it('selects the newest 50, and says that there are more', async () => {
    const { text } = await machine(...Array.from({ length: 52 }, (_, index) => `r${index}`));
    expect(await text()).toMatch(/^50 runs, .*\nNot read: 2 older runs\./);
  });

  it.each([
    [['--since', '2026-02-30'], '--since: "2026-02-30" is not a valid time.'],
    [['--since', '7'], '--since: "7" is not a valid time.'],
    [['--template', 'nighlty'], 'no run was made from "nighlty". Did you mean "nightly"?'],
    [['n1', '--last', '2'], '--last: chooses runs, and so do their names.'],
    [['n3'], 'has no run "n3".'],
    [['--patch'], 'Add --catalog DIR.'],
    [['--catalog', '/no/such/folder'], 'there is no such folder'],
    [['--catalog', 'a', '--catalog', 'b'], 'is given twice'],
  ])('refuses %j', async (args, message) => {
    await expect((await machine('n1')).text(...args)).rejects.toThrow(message);
  });

  it('says that there are none', async () => {
    expect(await (await machine()).command('retro')).toEqual({ stdout: '', stderr: 'No runs.\n' });
  });

  it('names each unreadable run, and summarizes the others', async () => {
    const { home, command } = await machine('good', 'torn', 'newer', 'senseless');
    const record = (run: string, number: number) => join(home, 'runs', run, 'records', `0000000${number}.json`);
    writeFileSync(record('torn', 2), '{"version":1,"seq');
    writeFileSync(record('newer', 1), '{"version":99}');
    const entries = [succeeded('ghost')];
    writeFileSync(
      record('senseless', 2),
      JSON.stringify({ version: 3, sequence: 2, writer: 'w', at: 1, events: entries }),
    );
    mkdirSync(join(home, 'runs', 'empty'));

    const { stdout, stderr } = await command('retro', '-o', 'json');
    const { runs, skills, warnings } = JSON.parse(stdout);
    expect({ runs, skills }).toMatchObject({ runs: [{ name: 'good' }], skills: [{ id: 'api', steps: 1 }] });
    expect(warnings.toSorted()).toEqual([
      'run empty is left out: its log has no first record',
      expect.stringMatching(/^run newer is left out: .*written by a newer release/),
      expect.stringMatching(/^run senseless is left out: .*"ghost"/),
      "run torn is left out: record 2 of the run's log is damaged",
    ]);
    expect(stderr).toBe(warnings.map((warning: string) => `warning: ${warning}\n`).join(''));
  });
});
