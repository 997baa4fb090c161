import { createHash } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { KiB } from '../../core/limits.ts';
import { catchFailure } from '../../tests/support/model.ts';
import { writeFiles } from '../../tests/support/scratch.ts';
import { filesIn, runOn, WorkspaceRun } from '../../tests/support/workspace.ts';

const FILE_BYTES = 64 * KiB;
const countBytes = (texts: (string | undefined)[]) => texts.join('').length;

/** Different seeds share no line. */
function buildContent(seed: string) {
  const line = (at: number) => `${createHash('sha256').update(`${seed} ${at}`).digest('hex').slice(1)}\n`;
  return Array.from({ length: FILE_BYTES / 64 }, (_, at) => line(at)).join('');
}

async function write(run: WorkspaceRun, id: string, dependsOn: string[], files: Record<string, string>) {
  const { dir, finish } = await run.open(id, { dependsOn });
  writeFiles(dir, files);
  await finish();
}

it.each([
  ['a chain', ['a'], (lane: string, wave: number) => [`${lane}${wave - 1}`]],
  ['waves of two', ['a', 'b'], (_: string, wave: number) => [`a${wave - 1}`, `b${wave - 1}`]],
  ['two chains', ['a', 'b'], (lane: string, wave: number) => [`${lane}${wave - 1}`]],
  [
    'a ladder',
    ['a', 'b'],
    (lane: string, wave: number) => [`${lane}${wave - 1}`, ...(lane === 'b' ? [`a${wave}`] : [])],
  ],
])(
  'sends a late step no more than an early one, in %s of steps that rewrite a file',
  async (_, lanes, dependsOn) => {
    const { run } = await runOn({ a: buildContent('a'), b: buildContent('b') });
    for (let wave = 1; wave <= 10; wave++)
      for (const lane of lanes)
        await write(run, lane + wave, dependsOn(lane, wave), { [lane]: buildContent(lane + wave) });

    const sent = run.sent.map(countBytes);
    const half = Math.ceil(sent.length / 2);
    expect(Math.max(...sent.slice(half))).toBeLessThan(1.3 * Math.max(...sent.slice(0, half)));
    const stored = (field: 'changes' | 'snapshot') => countBytes(run.done.map((step) => step[field]));
    expect(stored('snapshot')).toBeLessThan(1.2 * stored('changes'));

    const last = Object.fromEntries(lanes.map((lane) => [lane, buildContent(`${lane}10`)]));
    expect(await run.filesAfter(...lanes.map((lane) => `${lane}10`))).toMatchObject(last);
    const patch = await run.patch();
    for (const step of run.done) delete step.snapshot;
    expect(await run.patch(), 'as with workers that report no snapshot').toBe(patch);
  },
  120_000,
);

it('stores no snapshot of a chain in which each step adds a file', async () => {
  const run = new WorkspaceRun({});
  for (let n = 1; n <= 8; n++) await write(run, `${n}`, [`${n - 1}`], { [n]: buildContent(`${n}`) });
  expect(run.done.filter(({ snapshot }) => snapshot)).toEqual([]);
});

it('replays few patches after many small steps, also where the steps have undone everything', async () => {
  const run = new WorkspaceRun({});
  for (let n = 1; n <= 19; n++) {
    const { dir, finish } = await run.open(`${n}`, { dependsOn: [`${n - 1}`] });
    expect(filesIn(dir)).toEqual(n % 2 ? {} : { flag: `${n - 1}` });
    if (n % 2) writeFiles(dir, { flag: `${n}` });
    else rmSync(join(dir, 'flag'));
    await finish();
  }
  expect(Math.max(...run.sent.map(({ length }) => length))).toBeLessThan(10);
}, 60_000);

it('merges a branch that diverged before a snapshot, and names the steps in a conflict with a snapshot', async () => {
  const { run } = await runOn({ shared: '1\n2\n3\n4\n5\n' });
  await write(run, 'root', [], { shared: 'root\n2\n3\n4\n5\n' });
  await write(run, 'c0', ['root'], { shared: '1\n2\n3\n4\n5\n' });
  for (let n = 1; n <= 6; n++) await write(run, `c${n}`, [`c${n - 1}`], { big: buildContent(`${n}`) });
  await write(run, 'fits', ['root'], { shared: 'root\n2\n3\n4\nfits\n' });
  await write(run, 'clashes', ['root'], { shared: 'clashes\n2\n3\n4\n5\n' });

  expect(await run.filesAfter('c6', 'fits')).toEqual({ shared: '1\n2\n3\n4\nfits\n', big: buildContent('6') });
  expect(run.sent.at(-1)).not.toContain(run.done[1]!.changes);
  expect((await catchFailure(run.filesAfter('c6', 'clashes'))).message).toContain(
    '"shared" (steps "c0" and "clashes")',
  );
});
