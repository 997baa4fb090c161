import type { Command, Option } from 'commander';

/** What the words before the cursor have settled. */
export interface Position {
  command: Command;
  operands: string[];
  /** The flags given so far, under commander's names for them. */
  options: Record<string, string | true>;
  /** The flag whose value comes next. */
  awaits?: Option;
  /** After `--`, nothing is a flag. */
  literal: boolean;
}

const WORD = /(?:[^\s'"\\]|\\.?|'[^']*'?|"(?:[^"\\]|\\.?)*"?)+/gs;
const QUOTING = /\\(.?)|'([^']*)'?|"((?:[^"\\]|\\.?)*)"?/gs;

/** The words after the program's name, unquoted and never expanded. The last is under the cursor, and may be empty or unclosed. */
export function wordsOf(line: string): string[] {
  const found = [...line.matchAll(WORD)];
  const last = found.at(-1);
  const words = found.map(([word]) => unquoted(word));
  if (!last || last.index + last[0].length < line.length) words.push('');
  return words.slice(words.findIndex((word) => !/^\w+=/.test(word)) + 1);
}

function unquoted(word: string): string {
  return word.replaceAll(
    QUOTING,
    (_, escaped?: string, single?: string, double?: string) =>
      escaped ?? single ?? double?.replaceAll(/\\([$`"\\])/g, '$1') ?? '',
  );
}

export function positionAfter(program: Command, words: readonly string[]): Position {
  const position: Position = { command: program, operands: [], options: {}, literal: false };
  for (const word of words) advance(position, word);
  return position;
}

function advance(position: Position, word: string): void {
  const { command, awaits, operands, options, literal } = position;
  if (awaits) {
    options[awaits.attributeName()] = word;
    position.awaits = undefined;
  } else if (word === '--' && !literal) {
    position.literal = true;
  } else if (/^-./.test(word) && !literal) {
    const { option, value } = flagIn(command, word);
    if (option?.required && value === undefined) position.awaits = option;
    else if (option) options[option.attributeName()] = value ?? true;
  } else if (word !== 'help' || command.commands.length === 0) {
    const chosen = operands.length === 0 && command.commands.find((each) => each.name() === word);
    if (chosen) position.command = chosen;
    else operands.push(word);
  }
}

/** The flag that a word names, with the value that `--flag=value` or `-fvalue` gives it. */
export function flagIn(command: Command, word: string): { option?: Option; value?: string } {
  const [, name, value] = /^(--[^=]+)(?:=(.*))?$/s.exec(word) ?? /^(-[^-])(.+)?$/s.exec(word) ?? [];
  return {
    option: name ? command.options.find(({ long, short }) => name === long || name === short) : undefined,
    value,
  };
}
