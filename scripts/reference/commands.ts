import type { Command, Option } from 'commander';
import { code, page, prose, table } from './markdown.ts';

/** A flag that this many commands have, with one meaning, is described once. */
const SHARED_FROM = 3;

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

const capitalized = (text: string): string => prose(text.replace(/^[a-z]+(?=[\s,])/, (word) => upperFirst(word)));
const upperFirst = (word: string): string => `${word.charAt(0).toUpperCase()}${word.slice(1)}`;
const sentence = (text: string): string => capitalized(text).replace(/(?<!\.)$/, '.');
const flagsOf = (command: Command): Option[] => command.options.filter(({ hidden }) => !hidden);
const keyOf = ({ flags, description }: Option): string => `${flags} ${description}`;

function rowOf({ flags, description, argChoices }: Option): string[] {
  return [code(flags), `${capitalized(description)}${argChoices ? `: ${argChoices.map(code).join(', ')}` : ''}`];
}

function sectionOf(command: Command, isShared: (flag: Option) => boolean): string[] {
  const own = flagsOf(command).filter((flag) => !isShared(flag));
  const shared = flagsOf(command).filter(isShared);
  const parameters = command.registeredArguments
    .filter(({ description }) => description)
    .map((argument) => [code(argument.name().toUpperCase()), capitalized(argument.description)]);
  const rows = [...parameters, ...own.map(rowOf)];
  return [
    `### ${nameOf(command)}`,
    `${usageOf(command)}: ${sentence(command.description())}`,
    rows.length > 0 ? table(['Takes', 'Meaning'], rows) : '',
    shared.length > 0 ? `[Shared flags](#shared-flags): ${shared.map(({ long = '' }) => code(long)).join(', ')}.` : '',
  ];
}

export function commandReference(program: Command): string {
  const commands = commandsOf(program);
  const all = commands.flatMap(flagsOf);
  const isShared = (flag: Option): boolean => all.filter((each) => keyOf(each) === keyOf(flag)).length >= SHARED_FROM;
  const shared = new Map(all.filter(isShared).map((flag) => [keyOf(flag), flag]));
  const links = commands.map(nameOf).map((name) => `[${name}](#${name.replaceAll(' ', '-')})`);
  return page('Commands', 'cli/usage/', [
    links.join(' · '),
    '`skillwave COMMAND --help` prints the same. [Runs](../runs.md) has the exit statuses and the JSON.',
    '## Shared flags',
    table(['Flag', 'Meaning'], [...shared.values()].map(rowOf)),
    '## Each command',
    ...commands.flatMap((command) => sectionOf(command, isShared)),
  ]);
}
