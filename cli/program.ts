import { Command } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { catalogCommands } from './commands/catalog.ts';
import { addCommands, type CommandDefinition } from './commands/command.ts';
import { completionCommand, createCompleteCommand } from './commands/completion.ts';
import { controlCommands } from './commands/control.ts';
import { diffCommand } from './commands/diff.ts';
import { doctorCommand } from './commands/doctor.ts';
import { feedbackCommand } from './commands/feedback.ts';
import { initCommand } from './commands/init.ts';
import { getCommand, listCommand, logsCommand, outputCommand } from './commands/inspect.ts';
import { convertCommand, renderCommand, validateCommand } from './commands/preview.ts';
import { retroCommand } from './commands/retro.ts';
import { rerunCommand, runCommand, submitCommand } from './commands/start.ts';
import { uiCommand } from './commands/ui.ts';
import { exitCode, type ExitCode, type Terminal } from './output/terminal.ts';

const EXIT_STATUSES = `
Exit status: 0 success, 1 the run or a check failed, 2 bad input,
3 the run waits for a person, 130 interrupted.`;

/** Builds the command tree. `onExit` receives the exit code of the command that ran. */
export function createProgram(terminal: Terminal, onExit: (code: ExitCode) => void): Command {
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
  const versionCommand: CommandDefinition = {
    usage: 'version',
    summary: 'the same as --version',
    hidden: true,
    action() {
      terminal.stdout.write(`${manifest.version}\n`);
      return exitCode.success;
    },
  };

  const add = (parent: Command, commands: readonly CommandDefinition[]): void =>
    addCommands(parent, commands, terminal, onExit);
  program.commandsGroup('Workflows:');
  add(program, [runCommand, submitCommand, rerunCommand, validateCommand, renderCommand, convertCommand]);
  program.commandsGroup('Inspecting runs:');
  add(program, [listCommand, getCommand, logsCommand, outputCommand, diffCommand, retroCommand, uiCommand]);
  program.commandsGroup('Controlling runs:');
  add(program, [...controlCommands, feedbackCommand]);
  program.commandsGroup('Setting up:');
  add(program.command('catalog').description('inspect a folder of skills, or push it to a cluster'), catalogCommands);
  add(program, [initCommand, doctorCommand, completionCommand, versionCommand, createCompleteCommand(program)]);
  return program.helpCommand('help [command]', "show a command's usage");
}
