import { join } from 'node:path';
import type { Command } from 'commander';
import { expect, it } from 'vitest';
import { shellQuote } from '../../client/text.ts';
import { repository } from '../../tests/support/paths.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { fakeTerminal } from '../../tests/support/terminal.ts';
import { toIo } from '../output/terminal.ts';
import { createProgram } from '../program.ts';
import { completeLine, splitWords } from './complete.ts';

const program = createProgram(fakeTerminal(), () => {});

async function complete(line: string, env = {}) {
  const completions = await completeLine(program, `skillwave ${line}`, toIo(fakeTerminal(env)));
  return typeof completions === 'string' ? completions : completions.map(({ value }) => value);
}

it('offers every command and every flag that the help shows, and nothing hidden', async () => {
  async function expectMatchesHelp(command: Command, line: string): Promise<void> {
    const help = command.helpInformation();
    expect(await complete(`${line}--`)).toEqual(help.match(/(?<=^ {2}(-\w, )?)--[\w-]+/gm));
    if (command.commands.length === 0) return;
    const names = await complete(line);
    expect([...names].sort()).toEqual(help.match(/(?<=^ {2})[a-z]+/gm)!.sort());
    for (const each of command.commands) await expectMatchesHelp(each, `${line}${each.name()} `);
  }
  await expectMatchesHelp(program, '');
  expect(await complete('_')).toEqual([]);
});

it.each([
  ['val', ['validate']],
  ['help cat', ['catalog']],
  ['catalog p', ['pack', 'push']],
  ['nonsense ', []],
  ['completion ', ['bash', 'zsh', 'fish']],
  ['list -o ', ['text', 'json']],
  ['list --output=j', ['--output=json']],
  ['list --output j', ['json']],
  ['run ', 'files'],
  ['run --allow-shell ', 'files'],
  ['run --input "a=$(git show) b" --model=echo -ojson con', 'files'],
  ['run -- -', 'files'],
  ['run --catalog ', 'folders'],
  ['run --catalog=', 'folders'],
  ['catalog lint ', 'folders'],
  ['run --goal ', []],
  ['run --goal --ca', []],
  ['convert a.yaml ', ['--input', '--model', '--output', '--help']],
  [`render ${shellQuote(join(repository, 'config/workflows/three_waves.yaml'))} --step re`, ['review']],
  ['render absent.yaml --step ', []],
])('completes "%s"', async (line, expected) => {
  expect(await complete(line)).toEqual(expected);
});

it("offers this machine's runs, and the steps of one", async () => {
  const env = { SKILLWAVE_HOME: join(repository, 'tests/fixtures/stored/0.1.0') };
  expect(await complete('get --local fin', env)).toEqual(['finished-000000']);
  expect(await complete('approve --local --note "so be it" finished each:', env)).toContain('each:1');
  for (const line of ['diff --local waiting fin', 'retro --local waiting fin']) {
    expect(await complete(line, env)).toEqual(['finished-000000']);
  }
  expect(await complete('get --local absent ', env)).toEqual([]);
  expect(await complete('get --local ', { SKILLWAVE_HOME: scratch() })).toEqual([]);
});

it.each([
  ['skillwave', []],
  ['A=1 skillwave  run ', ['run', '']],
  [String.raw`skillwave a\ b 'c "d' "e \" $f"g`, ['a b', 'c "d', 'e " $fg']],
  [`skillwave run 'my fi`, ['run', 'my fi']],
  [String.raw`skillwave my\ `, ['my ']],
])('splits %s as a shell does', (line, words) => {
  expect(splitWords(line)).toEqual(words);
});
