import { stripVTControlCharacters } from 'node:util';
import { expect, it } from 'vitest';
import { buildRunView } from '../../client/runs/reader.ts';
import type { RunEvent } from '../../core/run/events.ts';
import { replay } from '../../core/run/replay.ts';
import { failed, launched, replayEvents, started, step, succeeded } from '../../tests/support/run.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { createLineDisplay, showProgress } from './progress.ts';

it('keeps the failed steps and every wave, aligned in columns, when the board does not fit', () => {
  const terminal = fakeTerminal({ NO_COLOR: '1' });
  Object.assign(terminal.stderr, { isTTY: true, columns: 60, rows: 9 });
  const steps = Array.from({ length: 30 }, (_, index) => step(`s${index}`, { wave: 1 + Math.floor(index / 10) }));
  const run = replay([
    { at: 0, events: [started(steps), launched('s0', 1), launched('s9', 2)] },
    { at: 850, events: [succeeded('s0')] },
    { at: 4000, events: [failed('s9'), { kind: 'Finished', phase: 'Failed', cause: { reason: '', message: '' } }] },
  ]);
  showProgress('run', terminal).update(() => buildRunView(run));
  expect(stripVTControlCharacters(terminal.printed.stderr).trimEnd().split('\n')).toEqual([
    'run  Failed  1/30  4s',
    'wave 1  1/10',
    '  · s1           NotStarted',
    '  · s2           NotStarted',
    '  ✗ s9       4s  Broken',
    'wave 2  0/10',
    'wave 3  0/10',
    '  …and 27 more lines',
  ]);
});

it("prints each change once in a pipe, with a server's message sanitised to one line", () => {
  const terminal = fakeTerminal();
  const lines = createLineDisplay('run', terminal);
  const failure = { reason: 'Broken', message: 'it\n\u001B[2Jbroke', retryable: true };
  const events: RunEvent[] = [started([step('a')]), launched('a', 1), failed('a', { failure, retryAt: 0 })];
  events.push(launched('a', 2, 2), failed('a'));
  for (const [index] of events.entries())
    lines.show(buildRunView(replayEvents(...events.slice(0, index + 1))), new Map());
  expect(terminal.printed.stderr.trimEnd().split('\n')).toEqual([
    'run: 1 step in 1 wave',
    'wave 1: a started',
    'wave 1: a is tried again, after: it broke',
    'wave 1: a failed (Broken) in attempt 2',
  ]);
});

it('prints the step count once, without the patch step', () => {
  const terminal = fakeTerminal();
  const lines = createLineDisplay('run', terminal);
  const patch = step('_patch', { wave: 2, dependsOn: ['a'], work: { kind: 'patch' } });
  const events: RunEvent[] = [started([step('a'), patch]), launched('a', 1), succeeded('a')];
  events.push(launched('_patch', 2), succeeded('_patch'));
  for (const [index] of events.entries())
    lines.show(buildRunView(replayEvents(...events.slice(0, index + 1))), new Map());
  expect(terminal.printed.stderr.match(/^run: .*/gm)).toEqual(['run: 1 step in 1 wave']);
});
