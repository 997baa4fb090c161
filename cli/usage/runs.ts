import { Option } from 'commander';
import { option, type CommandDefinition } from '../commands/command.ts';
import { collectValues, parsePositiveInteger, sharedFlags } from '../input/flags.ts';

export const runCommands = (): CommandDefinition[] => [
  {
    usage: 'list',
    summary: 'list runs, newest first',
    options: [sharedFlags.where(), sharedFlags.output()],
    load: async () => (await import('../commands/list.ts')).list,
  },
  {
    usage: 'get <run> [step]',
    summary: 'show how a run or a step stands',
    options: [
      sharedFlags.where(),
      option('--all', 'list every item of a fan'),
      sharedFlags.watch(),
      sharedFlags.output(),
    ],
    load: async () => (await import('../commands/get.ts')).get,
  },
  {
    usage: 'logs <run> [step]',
    summary: 'print the transcript',
    options: [
      sharedFlags.where(),
      option('-f, --follow', 'go on printing until the run or the step ends'),
      sharedFlags.output(),
    ],
    load: async () => (await import('../commands/logs.ts')).logs,
  },
  {
    usage: 'output <run> [step]',
    summary: 'print the whole output',
    options: [sharedFlags.where(), option('--patch', 'print the file changes, for git apply')],
    load: async () => (await import('../commands/output.ts')).output,
  },
  {
    usage: 'diff <run> [later] [step]',
    summary: 'compare two runs, or a rerun with its origin: skills, prompts, outputs, checks, tokens and cost',
    options: [
      sharedFlags.where(),
      option('--check', 'exit with 1 if a step that passed before now fails, or never got to run'),
      [
        new Option(
          '--strict',
          'as --check, and also for a new Concern, a step now skipped or removed, and a new step that fails',
        ).implies({ check: true }),
      ],
      option('--all', 'list every step, also those that are the same'),
      option('--full', 'show each step that differs in detail'),
      [
        new Option('--width <columns>', "side by side from 120 on; the terminal's width by default").argParser(
          parsePositiveInteger,
        ),
      ],
      sharedFlags.output(),
    ],
    load: async () => (await import('../commands/diff.ts')).diff,
  },
  {
    usage: 'retro [runs...]',
    summary: 'sum up runs, and propose lessons and checklist lines for the catalog',
    options: [
      sharedFlags.where(),
      [
        new Option('--last <n>', 'the newest so many runs; 50 unless --since is given').argParser(parsePositiveInteger),
        new Option('--since <when>', 'the runs that started since then: an age such as 7d, a day, or a time'),
        new Option('--template <name>', 'the runs of this template or, with --local, of this workflow'),
        new Option('--catalog <dir>', 'the folder that proposals are for; those that it has are left out').argParser(
          collectValues,
        ),
      ],
      option('--patch', 'print the proposals as a patch to --catalog, for git apply or patch -p1'),
      option('--all', 'list every row of each table'),
      sharedFlags.output(),
    ],
    load: async () => (await import('../commands/retro.ts')).retro,
  },
  {
    usage: 'ui',
    summary: 'serve a page and a REST API for runs and skills, on loopback',
    options: [
      option('--port <number>', 'the port to listen on; a free one by default'),
      sharedFlags.where(),
      option('--catalog-name <name>', 'the cluster\'s catalog to show; "default" by default'),
      option('--release-namespace <name>', "Skillwave's own namespace, which has the catalog's global layer"),
      sharedFlags.catalog(),
      sharedFlags.machine(),
    ],
    load: async () => (await import('../commands/ui.ts')).ui,
  },
];
