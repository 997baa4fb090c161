import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { CommanderError } from 'commander';
import { parse } from 'shell-quote';
import { createProgram } from '../../cli/program.ts';
import manifest from '../../package.json' with { type: 'json' };
import { repository } from '../support/paths.ts';
import { fakeTerminal } from '../support/terminal.ts';
import { checkHelmSet } from './values.ts';

const REDIRECTION = /^(<|>|>>|>&)$/;
const BEFORE_COMMAND = /^(\w+=.*|if|then|else|do|while|!)$/;
const IN_REPOSITORY = /^(charts|cli|config|controller|core|deploy|proto|schemas|scripts|tests|worker|\.ci)\/[\w./-]*$/;

/** The simple commands of a script, each as its words. Those inside `$(…)` count too. */
function commandsIn(script: string): string[][] {
  const commands: string[][] = [];
  for (const line of script.replaceAll('\\\n', ' ').split('\n')) {
    const tokens = parse(line.replaceAll(/\s\d>/g, ' >'), (name) => `$${name}`);
    const operators = tokens.map((token) => (typeof token === 'object' && 'op' in token ? token.op : ''));
    commands.push([]);
    for (const [index, token] of tokens.entries()) {
      if (REDIRECTION.test(operators[index]!) || REDIRECTION.test(operators[index - 1] ?? '')) continue;
      if (typeof token === 'string') commands.at(-1)!.push(token);
      else if ('pattern' in token) commands.at(-1)!.push(token.pattern);
      else commands.push([]);
    }
  }
  const quoted = commands.flat().flatMap((word) => /\$\((.*)\)/.exec(word)?.[1] ?? []);
  const bare = commands.map((words) => words.slice(words.findIndex((word) => !BEFORE_COMMAND.test(word))));
  return [...bare, ...quoted.flatMap(commandsIn)];
}

const parsed = new Error('The command line is valid.');
const commandNames = createProgram(fakeTerminal(), () => {}).commands.map((command) => command.name());

/** A command mentioned in prose may omit arguments, and may use an uppercase placeholder for a value. */
async function checkCliArguments(words: string[], isMention: boolean): Promise<string[]> {
  if (isMention && !/^[a-z-]/.test(words[0] ?? '')) return [];
  const program = createProgram(fakeTerminal(), () => {}).hook('preAction', () => {
    throw parsed;
  });
  const outcome: unknown = await program.parseAsync(words, { from: 'user' }).catch((error: unknown) => error);
  if (outcome === parsed) return [];
  if (!(outcome instanceof CommanderError)) throw outcome;
  return outcome.exitCode === 0 || (isMention && !outcome.code.includes('unknown')) ? [] : [outcome.message];
}

async function checkCommand(words: string[], isMention: boolean): Promise<string[]> {
  const [program = '', first, second = ''] = words;
  if (program === 'skillwave') return checkCliArguments(words.slice(1), isMention);
  if (program === 'node' && first === 'dist/skillwave.js') return checkCliArguments(words.slice(2), isMention);
  if (isMention && commandNames.includes(program)) return checkCliArguments(words, isMention);
  if (program === 'helm') return words.filter((_, index) => words[index - 1] === '--set').flatMap(checkHelmSet);
  return program === 'npm' && first === 'run' && !(second in manifest.scripts) ? [`no script "${second}"`] : [];
}

/** A test filter, such as `tests/local/bombs`, is a test file's path without its extension. */
const exists = (path: string) => [path, `${path}.test.ts`].some((each) => existsSync(join(repository, each)));

/** Returns the errors in a script that can be found without running it. */
export async function checkScript(script: string, { isMention = false } = {}): Promise<string[]> {
  const faults = commandsIn(script).map(async (words) => {
    const lost = words.filter((word) => IN_REPOSITORY.test(word) && !/\/[A-Z]+(\/|$)/.test(word) && !exists(word));
    const own = [...lost.map((path) => `no file ${path}`), ...(await checkCommand(words, isMention))];
    return own.map((fault) => `${words.join(' ')}: ${fault}`);
  });
  return (await Promise.all(faults)).flat();
}
