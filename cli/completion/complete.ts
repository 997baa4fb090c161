import type { Command, Option } from 'commander';
import type { Io } from '../../client/io.ts';
import { sanitizeLine } from '../../client/text.ts';
import { preloadClusterClient } from '../connect/runs.ts';
import { withTimeout } from '../connect/timeout.ts';

export interface Completion {
  value: string;
  description?: string;
}

/** `files` and `folders` ask the shell to complete a path itself. */
type Completions = Completion[] | 'files' | 'folders';

/** The parser's state after the words before the cursor. */
export interface CompletionPosition {
  command: Command;
  operands: string[];
  /** The flags given so far, by commander's attribute name. */
  options: Record<string, string | true>;
  /** The flag whose value comes next. */
  pendingOption?: Option;
  /** Set after `--`, where no word is a flag. */
  literal: boolean;
}

/** A positional argument, or the value of a flag. */
interface Slot {
  /** The placeholder between the brackets in its usage. */
  name: string;
  flag?: string;
  choices?: readonly string[];
}

const LOOKUP_TIMEOUT_MS = 2000;

const PATHS: Readonly<Record<string, Completions | undefined>> = { file: 'files', path: 'files', dir: 'folders' };

type Names = typeof import('./names.ts');

/** The lookup for a slot, by its flag or else by its name. */
const LOOKUPS: Readonly<Record<string, keyof Names | undefined>> = {
  run: 'completeRuns',
  runs: 'completeRuns',
  later: 'completeRuns',
  step: 'completeSteps',
  '--step': 'completeSteps',
  '--context': 'completeContexts',
  '--namespace': 'completeNamespaces',
  '--release-namespace': 'completeNamespaces',
  '--template': 'completeTemplates',
};

/** Completes the end of the line from the program's definition, so every command and flag is covered. */
export async function completeLine(program: Command, line: string, io: Io): Promise<Completions> {
  const words = splitWords(line);
  const typed = words.pop() ?? '';
  const position: CompletionPosition = { command: program, operands: [], options: {}, literal: false };
  for (const word of words) advance(position, word);
  const completions = await completeAt(position, typed, io);
  return typeof completions === 'string' ? completions : completions.filter(({ value }) => value.startsWith(typed));
}

export function formatCompletions(completions: Completions): string {
  if (typeof completions === 'string') return `${completions}\n`;
  const lines = completions.map(({ value, description = '' }) => [value, description].map(sanitizeLine).join('\t'));
  return ['words', ...lines].map((line) => `${line.trim()}\n`).join('');
}

async function completeAt(position: CompletionPosition, typed: string, io: Io): Promise<Completions> {
  const { command, pendingOption, operands, literal } = position;
  const completeOption = ({ flags, argChoices, long }: Option): Promise<Completions> =>
    completeValue({ name: /[<[](.+?)[.>\]]/.exec(flags)?.[1] ?? '', flag: long, choices: argChoices }, position, io);
  if (pendingOption) return completeOption(pendingOption);
  if (typed.startsWith('-') && !literal) {
    const { option } = findFlag(command, typed);
    if (!option?.required || !/^--.+=/.test(typed)) return listFlags(position);
    const completions = await completeOption(option);
    if (typeof completions === 'string') return completions;
    return completions.map((completion) => ({ ...completion, value: `${option.long}=${completion.value}` }));
  }
  if (command.commands.length > 0) {
    const commands = operands.length > 0 ? [] : command.createHelp().visibleCommands(command);
    return commands.map((each) => ({ value: each.name(), description: each.description() }));
  }
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[operands.length] ?? (last?.variadic ? last : undefined);
  if (!argument) return literal ? [] : listFlags(position);
  return completeValue({ name: argument.name(), choices: argument.argChoices }, position, io);
}

function listFlags({ command }: CompletionPosition): Completions {
  const options = command.createHelp().visibleOptions(command);
  return options.flatMap(({ long, description }) => (long === undefined ? [] : { value: long, description }));
}

/** A lookup that fails or is slow gives no completions, because Tab must not print errors or hang. */
async function completeValue(slot: Slot, position: CompletionPosition, io: Io): Promise<Completions> {
  if (slot.choices) return slot.choices.map((value) => ({ value }));
  const lookup = LOOKUPS[slot.flag ?? ''] ?? LOOKUPS[slot.name];
  if (lookup === undefined) return PATHS[slot.name] ?? [];
  const names = await import('./names.ts');
  // Load the Kubernetes client first, so that the timeout covers only the request.
  if (!position.options.local) await preloadClusterClient();
  const { HOME } = io.env;
  // The shell has not expanded the words of the line.
  const { kubeconfig } = position.options;
  if (typeof kubeconfig === 'string' && HOME)
    position.options.kubeconfig = kubeconfig.replace(/^(~|\$HOME)(?=\/)/, () => HOME);
  // Nothing may print during completion, and a credential plugin may not prompt.
  const silent = { ...io, logger: { info() {}, warn() {} }, pluginStdio: undefined };
  const request = (signal: AbortSignal): Promise<Completion[]> => names[lookup](position, { ...silent, signal });
  return withTimeout(LOOKUP_TIMEOUT_MS, io.signal, request).catch(() => []);
}

const WORD = /(?:[^\s'"\\]|\\.?|'[^']*'?|"(?:[^"\\]|\\.?)*"?)+/gs;
const QUOTING = /\\(.?)|'([^']*)'?|"((?:[^"\\]|\\.?)*)"?/gs;

/** Returns the words after the program's name, unquoted but not expanded. The last may be empty or unfinished. */
export function splitWords(line: string): string[] {
  const found = [...line.matchAll(WORD)];
  const last = found.at(-1);
  const words = found.map(([word]) => unquote(word));
  if (!last || last.index + last[0].length < line.length) words.push('');
  return words.slice(words.findIndex((word) => !/^\w+=/.test(word)) + 1);
}

function unquote(word: string): string {
  const strip = (_: string, escaped?: string, single?: string, double?: string): string =>
    escaped ?? single ?? double?.replaceAll(/\\([$`"\\])/g, '$1') ?? '';
  return word.replaceAll(QUOTING, strip);
}

function advance(position: CompletionPosition, word: string): void {
  const { command, pendingOption, operands, options, literal } = position;
  if (pendingOption) {
    options[pendingOption.attributeName()] = word;
    position.pendingOption = undefined;
  } else if (word === '--' && !literal) {
    position.literal = true;
  } else if (/^-./.test(word) && !literal) {
    const { option, value } = findFlag(command, word);
    if (option?.required && value === undefined) position.pendingOption = option;
    else if (option) options[option.attributeName()] = value ?? true;
  } else if (word !== 'help' || command.commands.length === 0) {
    const chosen = operands.length === 0 && command.commands.find((each) => each.name() === word);
    if (chosen) position.command = chosen;
    else operands.push(word);
  }
}

/** Finds the flag that a word names, with its value in the forms `--flag=value` and `-fvalue`. */
function findFlag(command: Command, word: string): { option?: Option; value?: string } {
  const [, name, value] = /^(--[^=]+)(?:=(.*))?$/s.exec(word) ?? /^(-[^-])(.+)?$/s.exec(word) ?? [];
  const option = name ? command.options.find(({ long, short }) => name === long || name === short) : undefined;
  return { option, value };
}
