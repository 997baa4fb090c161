import { Option } from 'commander';
import { flags, repeated, wholeNumber } from '../flags.ts';
import { option } from './definition.ts';
import type { Definition } from './definition.ts';

export const runCommands = (): Definition[] => [
  {
    usage: 'list',
    summary: 'list runs, newest first',
    options: [flags.where(), flags.output()],
    load: async () => (await import('../commands/list.ts')).list,
  },
  {
    usage: 'get <run> [step]',
    summary: 'show how a run or a step stands',
    options: [flags.where(), option('--all', 'list every item of a fan'), flags.watch(), flags.output()],
    load: async () => (await import('../commands/get.ts')).get,
  },
  {
    usage: 'logs <run> [step]',
    summary: 'print the transcript',
    options: [flags.where(), option('-f, --follow', 'go on printing until the run or the step ends'), flags.output()],
    load: async () => (await import('../commands/logs.ts')).logs,
  },
  {
    usage: 'output <run> [step]',
    summary: 'print the whole output',
    options: [flags.where(), option('--patch', 'print the file changes, for git apply')],
    load: async () => (await import('../commands/output.ts')).output,
  },
  {
    usage: 'diff <run> [later] [step]',
    summary: 'compare two runs, or a rerun with its origin: skills, prompts, outputs, checks, tokens and cost',
    options: [
      flags.where(),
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
          wholeNumber,
        ),
      ],
      flags.output(),
    ],
    load: async () => (await import('../commands/diff.ts')).diff,
  },
  {
    usage: 'retro [runs...]',
    summary: 'sum up runs, and propose lessons and checklist lines for the catalog',
    options: [
      flags.where(),
      [
        new Option('--last <n>', 'the newest so many runs; 50 unless --since is given').argParser(wholeNumber),
        new Option('--since <when>', 'the runs that started since then: an age such as 7d, a day, or a time'),
        new Option('--template <name>', 'the runs of this template or, with --local, of this workflow'),
        new Option('--catalog <dir>', 'the folder that proposals are for; those that it has are left out').argParser(
          repeated,
        ),
      ],
      option('--patch', 'print the proposals as a patch to --catalog, for git apply or patch -p1'),
      option('--all', 'list every row of each table'),
      flags.output(),
    ],
    load: async () => (await import('../commands/retro.ts')).retro,
  },
  {
    usage: 'ui',
    summary: 'serve a page and a REST API for runs and skills, on loopback',
    options: [
      option('--port <number>', 'the port to listen on; a free one by default'),
      flags.where(),
      option('--catalog-name <name>', 'the cluster\'s catalog to show; "default" by default'),
      option('--release-namespace <name>', "Skillwave's own namespace, which has the catalog's global layer"),
      flags.catalog(),
      flags.machine(),
    ],
    load: async () => (await import('../commands/ui.ts')).ui,
  },
];
