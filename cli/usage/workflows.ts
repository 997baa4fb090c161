import { Option } from 'commander';
import { option, type CommandDefinition } from '../commands/command.ts';
import { collectValues, sharedFlags } from '../input/flags.ts';

export const workflowCommands = (): CommandDefinition[] => [
  {
    usage: 'run [file]',
    summary: 'run a workflow on this machine',
    options: [
      sharedFlags.workflow(),
      sharedFlags.goal(),
      option('--plan-only', 'print the plan as a Workflow to edit, and run none of it'),
      option('--workspace <dir>', 'work on a copy of this folder, as it is now'),
      sharedFlags.machine(),
      sharedFlags.catalog(),
      sharedFlags.output(),
      [new Option('--local', 'run is always local').hideHelp()],
    ],
    load: async () => (await import('../commands/run.ts')).run,
  },
  {
    usage: 'submit [file]',
    summary: 'run a workflow on the cluster',
    options: [
      sharedFlags.workflow(),
      sharedFlags.goal(),
      option('--template <name>', 'in place of a file: a WorkflowTemplate of the namespace'),
      option('--catalog-name <name>', "the cluster's catalog to use, in place of spec.catalog"),
      sharedFlags.cluster(),
      sharedFlags.watch(),
      sharedFlags.output(),
    ],
    load: async () => (await import('../commands/submit.ts')).submit,
  },
  {
    usage: 'rerun <run> [file]',
    summary: "run a past run again on today's catalog, reusing each step for which nothing has changed",
    options: [
      option('--dry-run', 'say what would run, why, and what it cost last time; run nothing'),
      [
        new Option('--from <step>', 'run this step even if nothing has changed for it; repeatable').argParser(
          collectValues,
        ),
      ],
      option('-y, --yes', 'run scripts, and steps that needed approval, again without asking first'),
      sharedFlags.workflow(),
      [
        new Option(
          '--catalog <dir>',
          "a candidate catalog: with --local in place of the past run's folders, and else laid over the cluster's; repeatable",
        ).argParser(collectValues),
        ...sharedFlags.catalog().filter(({ long }) => long !== '--catalog'),
      ],
      option('--catalog-name <name>', "the cluster's catalog to use, in place of the past run's"),
      option('--release-namespace <name>', "Skillwave's own namespace, which has the catalog's global layer"),
      option('--workspace <dir>', "work on a copy of this folder as it is now, in place of the past run's files"),
      sharedFlags.machine(),
      sharedFlags.where(),
      sharedFlags.watch(),
      sharedFlags.output(),
    ],
    load: async () => (await import('../commands/rerun.ts')).rerun,
  },
  {
    usage: 'validate <file>',
    summary: 'check a workflow, with no key and no cluster',
    options: [sharedFlags.workflow(), sharedFlags.catalog(), sharedFlags.output()],
    load: async () => (await import('../commands/validate.ts')).validate,
  },
  {
    usage: 'render <file>',
    summary: "show each step's StepSpec and exact prompt",
    options: [
      sharedFlags.workflow(),
      option('--step <id>', 'show this step alone'),
      sharedFlags.catalog(),
      sharedFlags.output(),
    ],
    load: async () => (await import('../commands/render.ts')).render,
  },
  {
    usage: 'convert <file>',
    summary: 'print a workflow of any format as a Workflow manifest',
    options: [sharedFlags.workflow(), sharedFlags.output()],
    load: async () => (await import('../commands/convert.ts')).convert,
  },
];
