import type { Command } from 'commander';
import { code, page, prose, table } from './markdown.ts';

/** An argument or a flag that this many commands have, with one meaning, is described once. */
const SHARED_FROM = 3;

interface Parameter {
  name: string;
  /** Its spelling and its meaning. */
  row: string[];
}

/** The commands that do work, without those that only group others. */
export function commandsOf(parent: Command): Command[] {
  const visible = parent.createHelp().visibleCommands(parent);
  return parent.commands
    .filter((command) => visible.includes(command))
    .flatMap((command) => (command.commands.length > 0 ? commandsOf(command) : [command]));
}

function nameOf(command: Command): string {
  return command.parent?.parent ? `${nameOf(command.parent)} ${command.name()}` : command.name();
}

function usageOf(command: Command): string {
  const parameters = command.registeredArguments.map((argument) => {
    const name = `${argument.name().toUpperCase()}${argument.variadic ? '...' : ''}`;
    return argument.required ? name : `[${name}]`;
  });
  return code(['skillwave', nameOf(command), ...parameters].join(' '));
}

/** A first word with a hyphen is a name, and stays as it is. */
const capitalized = (text: string): string => prose(text.replace(/^[a-z](?![a-z]*-)/, (first) => first.toUpperCase()));

function parametersOf({ registeredArguments, options }: Command): Parameter[] {
  const positional = registeredArguments.map((argument) => {
    const name = code(argument.name().toUpperCase());
    return { name, row: [name, meaningOf(argument)] };
  });
  const flags = options
    .filter(({ hidden }) => !hidden)
    .map((flag) => ({ name: code(flag.long ?? flag.flags), row: [code(flag.flags), meaningOf(flag)] }));
  return [...positional, ...flags];
}

function meaningOf({ description, argChoices = [] }: { description: string; argChoices?: string[] }): string {
  return [capitalized(description), argChoices.map(code).join(', ')].filter(Boolean).join(': ');
}

function sectionOf(command: Command, isShared: (parameter: Parameter) => boolean): string[] {
  const parameters = parametersOf(command);
  const own = parameters.filter((each) => !isShared(each)).map(({ row }) => row);
  const shared = parameters.filter(isShared).map(({ name }) => name);
  return [
    `### ${nameOf(command)}`,
    `${usageOf(command)}: ${capitalized(command.description())}.`,
    own.length > 0 ? table(['Takes', 'Meaning'], own) : '',
    shared.length > 0 ? `[Shared](#shared-arguments-and-flags): ${shared.join(', ')}.` : '',
  ];
}

export function commandReference(program: Command): string {
  const commands = commandsOf(program);
  const all = commands.flatMap(parametersOf);
  const isShared = ({ row }: Parameter): boolean =>
    all.filter((each) => each.row.join() === row.join()).length >= SHARED_FROM;
  const shared = new Map(all.filter(isShared).map(({ row }) => [row.join(), row]));
  const links = commands.map(nameOf).map((name) => `[${name}](#${name.replaceAll(' ', '-')})`);
  return page('Commands', 'cli/usage/', [
    links.join(' · '),
    '`skillwave COMMAND --help` prints the same. [Runs](../runs.md) has the exit statuses and the JSON.',
    '## Shared arguments and flags',
    table(['Takes', 'Meaning'], [...shared.values()]),
    '## Each command',
    ...commands.flatMap((command) => sectionOf(command, isShared)),
  ]);
}
