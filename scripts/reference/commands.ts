import type { Command } from 'commander';
import { inlineCode, generatedPage, escapeMarkdown, markdownTable } from './markdown.ts';

/** An argument or flag that at least this many commands share is described once. */
const SHARED_FROM = 3;

interface Parameter {
  name: string;
  /** The table row: its syntax and its description. */
  row: string[];
}

/** Lists the runnable commands, without those that only group others. */
export function listCommands(parent: Command): Command[] {
  const visible = parent.createHelp().visibleCommands(parent);
  return parent.commands
    .filter((command) => visible.includes(command))
    .flatMap((command) => (command.commands.length > 0 ? listCommands(command) : [command]));
}

function getFullName(command: Command): string {
  return command.parent?.parent ? `${getFullName(command.parent)} ${command.name()}` : command.name();
}

function formatUsage(command: Command): string {
  const parameters = command.registeredArguments.map((argument) => {
    const name = `${argument.name().toUpperCase()}${argument.variadic ? '...' : ''}`;
    return argument.required ? name : `[${name}]`;
  });
  return inlineCode(['skillwave', getFullName(command), ...parameters].join(' '));
}

/** A first word with a hyphen is a name, and stays as it is. */
const capitalized = (text: string): string =>
  escapeMarkdown(text.replace(/^[a-z](?![a-z]*-)/, (first) => first.toUpperCase()));

function listParameters({ registeredArguments, options }: Command): Parameter[] {
  const positional = registeredArguments.map((argument) => {
    const name = inlineCode(argument.name().toUpperCase());
    return { name, row: [name, formatDescription(argument)] };
  });
  const flags = options
    .filter(({ hidden }) => !hidden)
    .map((flag) => ({
      name: inlineCode(flag.long ?? flag.flags),
      row: [inlineCode(flag.flags), formatDescription(flag)],
    }));
  return [...positional, ...flags];
}

function formatDescription({ description, argChoices = [] }: { description: string; argChoices?: string[] }): string {
  return [capitalized(description), argChoices.map(inlineCode).join(', ')].filter(Boolean).join(': ');
}

function formatSection(command: Command, isShared: (parameter: Parameter) => boolean): string[] {
  const parameters = listParameters(command);
  const own = parameters.filter((each) => !isShared(each)).map(({ row }) => row);
  const shared = parameters.filter(isShared).map(({ name }) => name);
  return [
    `### ${getFullName(command)}`,
    `${formatUsage(command)}: ${capitalized(command.description())}.`,
    own.length > 0 ? markdownTable(['Takes', 'Meaning'], own) : '',
    shared.length > 0 ? `[Shared](#shared-arguments-and-flags): ${shared.join(', ')}.` : '',
  ];
}

export function buildCommandReference(program: Command): string {
  const commands = listCommands(program);
  const all = commands.flatMap(listParameters);
  const isShared = ({ row }: Parameter): boolean =>
    all.filter((each) => each.row.join() === row.join()).length >= SHARED_FROM;
  const shared = new Map(all.filter(isShared).map(({ row }) => [row.join(), row]));
  const links = commands.map(getFullName).map((name) => `[${name}](#${name.replaceAll(' ', '-')})`);
  return generatedPage('Commands', 'cli/commands/', [
    links.join(' · '),
    '`skillwave COMMAND --help` prints the same. See also the [exit statuses](../guides/runs.md) and the [JSON output](json.md).',
    '## Shared arguments and flags',
    markdownTable(['Takes', 'Meaning'], [...shared.values()]),
    '## Each command',
    ...commands.flatMap((command) => formatSection(command, isShared)),
  ]);
}
