import type { Command, Option } from 'commander';
import type { Surroundings } from '../runs/runs.ts';
import { flagIn, positionAfter, wordsOf } from './line.ts';
import type { Position } from './line.ts';
import { valuesOf } from './values.ts';
import type { Offers } from './values.ts';

/** What may stand at the end of the line. It is read off the program itself, so it knows every command and flag. */
export async function offersFor(program: Command, line: string, surroundings: Surroundings): Promise<Offers> {
  const words = wordsOf(line);
  const typed = words.pop() ?? '';
  const offers = await offersAt(positionAfter(program, words), typed, surroundings);
  return typeof offers === 'string' ? offers : offers.filter(({ value }) => value.startsWith(typed));
}

async function offersAt(position: Position, typed: string, surroundings: Surroundings): Promise<Offers> {
  const { command, awaits, operands, literal } = position;
  const valuesFor = ({ flags, argChoices, long }: Option): Promise<Offers> =>
    valuesOf(
      { name: /[<[](.+?)[.>\]]/.exec(flags)?.[1] ?? '', flag: long, choices: argChoices },
      position,
      surroundings,
    );
  if (awaits) return valuesFor(awaits);
  if (typed.startsWith('-') && !literal) {
    const { option } = flagIn(command, typed);
    if (!option?.required || !/^--.+=/.test(typed)) return flagsOf(position);
    const offers = await valuesFor(option);
    if (typeof offers === 'string') return offers;
    return offers.map((offer) => ({ ...offer, value: `${option.long}=${offer.value}` }));
  }
  if (command.commands.length > 0) {
    const commands = operands.length > 0 ? [] : command.createHelp().visibleCommands(command);
    return commands.map((each) => ({ value: each.name(), description: each.description() }));
  }
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[operands.length] ?? (last?.variadic ? last : undefined);
  if (!argument) return literal ? [] : flagsOf(position);
  return valuesOf({ name: argument.name(), choices: argument.argChoices }, position, surroundings);
}

function flagsOf({ command }: Position): Offers {
  const options = command.createHelp().visibleOptions(command);
  return options.flatMap(({ long, description }) => (long === undefined ? [] : { value: long, description }));
}
