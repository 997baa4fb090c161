import { Option, type Command } from 'commander';
import { option, type CommandDefinition } from '../commands/command.ts';
import { parsePositiveInteger, sharedFlags } from '../input/flags.ts';
import { exitCode, type Terminal } from '../output/terminal.ts';

export const SHELLS = ['bash', 'zsh', 'fish'] as const;

const onCluster = (name: string, description: string): Option[] => [new Option(name, description).conflicts('local')];

export const setupCommands = (program: Command): CommandDefinition[] => [
  {
    usage: 'init [dir]',
    summary: 'make a small project that runs with no key',
    options: [sharedFlags.output()],
    load: async () => (await import('../commands/init.ts')).init,
  },
  {
    usage: 'doctor [file]',
    summary: "check a cluster, a catalog and a workflow's model settings",
    options: [
      sharedFlags.workflow(),
      sharedFlags.cluster(),
      [
        new Option('--local', 'check this machine in place of a cluster').conflicts([
          'namespace',
          'context',
          'kubeconfig',
        ]),
      ],
      option('--probe', 'with --local: ask each model server for its list of models, which spends no tokens'),
      onCluster('--catalog-name <name>', "the cluster's catalog to check, in place of spec.catalog"),
      onCluster('--release-namespace <name>', "Skillwave's own namespace, if you may not look for it"),
      [
        new Option('--timeout <seconds>', 'how long each check may take; 10 by default').argParser(
          parsePositiveInteger,
        ),
      ],
      sharedFlags.catalog(),
      sharedFlags.output(),
    ],
    load: async () => (await import('../commands/doctor.ts')).doctor,
  },
  {
    usage: 'completion <shell>',
    summary: 'print the script that completes commands in bash, zsh or fish',
    options: [],
    choices: { shell: SHELLS },
    load: async () => (await import('../commands/completion.ts')).completion,
  },
  {
    usage: 'version',
    summary: 'the same as --version',
    options: [],
    hidden: true,
    load:
      async () =>
      (_options: object, { stdout }: Terminal) => {
        stdout.write(`${program.version()}\n`);
        return exitCode.success;
      },
  },
  {
    usage: '__complete <line>',
    summary: 'print what may come next on a command line',
    options: [],
    hidden: true,
    load: async () => (await import('../commands/completion.ts')).completerOf(program),
  },
];
