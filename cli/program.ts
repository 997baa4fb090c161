import { Command } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { ARGUMENT_DESCRIPTIONS, type CommandDefinition } from './commands/command.ts';
import type { ExitCode, Terminal } from './output/terminal.ts';
import { actCommands } from './usage/acts.ts';
import { catalogCommands } from './usage/catalog.ts';
import { runCommands } from './usage/runs.ts';
import { setupCommands } from './usage/setup.ts';
import { workflowCommands } from './usage/workflows.ts';

const EXIT_STATUSES = `
Exit status: 0 success, 1 the run or a check failed, 2 bad input,
3 the run waits for a person, 130 interrupted.`;

/** Builds the command tree. `onExit` receives the exit code of the command that ran. */
export function createProgram(terminal: Terminal, onExit: (status: ExitCode) => void): Command {
  const program = new Command('skillwave')
    .description('Runs workflows of LLM agents, on this machine or on Kubernetes.')
    .version(manifest.version)
    .exitOverride()
    .configureOutput({
      writeOut: (text) => terminal.stdout.write(text),
      writeErr: (text) => terminal.stderr.write(text),
    })
    .configureHelp({
      subcommandTerm: (command) => `${command.name()} ${command.usage().replace('[options]', '').trim()}`,
    })
    .showHelpAfterError('Add --help for the usage.')
    .addHelpText('after', EXIT_STATUSES);
  const add = (parent: Command, definitions: CommandDefinition[]): void => {
    for (const { usage, summary, options, choices = {}, hidden, load } of definitions) {
      const command = parent.command(usage, { hidden }).description(summary);
      for (const each of options.flat()) command.addOption(each);
      for (const argument of command.registeredArguments) {
        argument.description = ARGUMENT_DESCRIPTIONS[argument.name()] ?? '';
        const values = choices[argument.name()];
        if (values) argument.choices(values);
      }
      command.action(async () =>
        onExit(await (await load())(...([...command.processedArgs, command.opts(), terminal] as never[]))),
      );
    }
  };
  add(program.commandsGroup('Workflows:'), workflowCommands());
  add(program.commandsGroup('Looking at runs:'), runCommands());
  add(program.commandsGroup('Acting on runs:'), actCommands());
  program.commandsGroup('Setting up:');
  add(program.command('catalog').description('inspect a folder of skills, or send it to a cluster'), catalogCommands());
  add(program, setupCommands(program));
  return program.helpCommand('help [command]', "show a command's usage");
}
