import { Command } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import type { ExitStatus, Terminal } from './terminal.ts';
import { actCommands } from './usage/acts.ts';
import { catalogCommands } from './usage/catalog.ts';
import type { Definition } from './usage/definition.ts';
import { runCommands } from './usage/runs.ts';
import { setupCommands } from './usage/setup.ts';
import { workflowCommands } from './usage/workflows.ts';

/** The command line. `ended` is told the chosen command's exit status. */
export function createProgram(terminal: Terminal, ended: (status: ExitStatus) => void): Command {
  const program = new Command('skillwave')
    .description('Runs workflows of LLM agents, on this machine or on Kubernetes.')
    .version(manifest.version)
    .exitOverride()
    .configureOutput({
      writeOut: (text) => terminal.stdout.write(text),
      writeErr: (text) => terminal.stderr.write(text),
    })
    .showHelpAfterError('Add --help for the usage.')
    .addHelpText(
      'after',
      '\nExit status: 0 success, 1 the run or a check failed, 2 bad input, 3 the run waits for a person.',
    );
  const add = (parent: Command, definitions: Definition[]): void => {
    for (const { usage, summary, options, choices = {}, hidden, load } of definitions) {
      const command = parent.command(usage, { hidden }).description(summary);
      for (const each of options.flat()) command.addOption(each);
      for (const [name, values] of Object.entries(choices)) {
        command.registeredArguments.find((argument) => argument.name() === name)?.choices(values);
      }
      command.action(async () =>
        ended(await (await load())(...([...command.processedArgs, command.opts(), terminal] as never[]))),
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
