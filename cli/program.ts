import { Command, Option } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { flags, wholeNumber } from './flags.ts';
import type { ExitStatus, Terminal } from './terminal.ts';

/** A command takes its arguments, then its options, then the terminal. */
type Handler = (...parameters: never[]) => Promise<ExitStatus> | ExitStatus;

interface Definition {
  usage: string;
  summary: string;
  options: Option[][];
  /** Loaded when it is chosen, so that no command pays for another's libraries. */
  load: () => Promise<Handler>;
}

const option = (name: string, description: string): Option[] => [new Option(name, description)];

const workflowCommands = (): Definition[] => [
  {
    usage: 'run [file]',
    summary: 'run a workflow on this machine',
    options: [
      flags.workflow(),
      flags.goal(),
      option('--plan-only', 'print the plan as a Workflow to edit, and run none of it'),
      option('--workspace <dir>', 'work on a copy of this folder, as it is now'),
      flags.machine(),
      flags.catalog(),
      flags.output(),
    ],
    load: async () => (await import('./commands/run.ts')).run,
  },
  {
    usage: 'submit [file]',
    summary: 'run a workflow on the cluster',
    options: [
      flags.workflow(),
      flags.goal(),
      option('--template <name>', 'in place of a file: a WorkflowTemplate of the namespace'),
      option('--catalog-name <name>', "the cluster's catalog to use, in place of spec.catalog"),
      flags.cluster(),
      flags.watch(),
      flags.output(),
    ],
    load: async () => (await import('./commands/submit.ts')).submit,
  },
  {
    usage: 'validate <file>',
    summary: 'check a workflow, with no key and no cluster',
    options: [flags.workflow(), flags.catalog(), flags.output()],
    load: async () => (await import('./commands/validate.ts')).validate,
  },
  {
    usage: 'render <file>',
    summary: "show each step's StepSpec and exact prompt",
    options: [flags.workflow(), option('--step <id>', 'show this step alone'), flags.catalog(), flags.output()],
    load: async () => (await import('./commands/render.ts')).render,
  },
  {
    usage: 'convert <file>',
    summary: 'print a workflow of any format as a Workflow manifest',
    options: [flags.workflow(), flags.output()],
    load: async () => (await import('./commands/convert.ts')).convert,
  },
];

const runCommands = (): Definition[] => [
  {
    usage: 'list',
    summary: 'list runs, newest first',
    options: [flags.where(), flags.output()],
    load: async () => (await import('./commands/list.ts')).list,
  },
  {
    usage: 'get <run> [step]',
    summary: 'show how a run or a step stands',
    options: [flags.where(), option('--all', 'list every item of a fan'), flags.watch(), flags.output()],
    load: async () => (await import('./commands/get.ts')).get,
  },
  {
    usage: 'logs <run> [step]',
    summary: 'print the transcript',
    options: [flags.where(), option('-f, --follow', 'go on printing until the run or the step ends'), flags.output()],
    load: async () => (await import('./commands/logs.ts')).logs,
  },
  {
    usage: 'output <run> [step]',
    summary: 'print the whole output',
    options: [flags.where(), option('--patch', 'print the file changes, for git apply')],
    load: async () => (await import('./commands/output.ts')).output,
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
    load: async () => (await import('./commands/ui.ts')).ui,
  },
];

const act = (): Promise<typeof import('./commands/act.ts')> => import('./commands/act.ts');
const stopping = (): Option[][] => [flags.note(), flags.where(), flags.output()];
const goingOn = (): Option[][] => [flags.where(), flags.machine(), flags.watch(), flags.output()];

const actCommands = (): Definition[] => [
  {
    usage: 'approve <run> <step>',
    summary: 'let a waiting step go ahead, or a failed one try again',
    options: [flags.note(), ...goingOn()],
    load: async () => (await act()).approve,
  },
  {
    usage: 'reject <run> <step>',
    summary: 'fail a step that waits for a person',
    options: [flags.note(), ...goingOn()],
    load: async () => (await act()).reject,
  },
  {
    usage: 'answer <run> <step> <text>',
    summary: "answer an agent's question",
    options: goingOn(),
    load: async () => (await act()).answer,
  },
  {
    usage: 'suspend <run>',
    summary: 'pause a run, once its calls in flight have ended',
    options: stopping(),
    load: async () => (await act()).suspend,
  },
  {
    usage: 'resume <run>',
    summary: 'go on with a suspended run, or raise its budget',
    options: [flags.budget(), flags.note(), ...goingOn()],
    load: async () => (await act()).resume,
  },
  {
    usage: 'cancel <run>',
    summary: 'stop a run, keeping what it has done',
    options: stopping(),
    load: async () => (await act()).cancel,
  },
  {
    usage: 'retry <run>',
    summary: 'go on with a failed, cancelled or interrupted run',
    options: goingOn(),
    load: async () => (await act()).retry,
  },
];

const catalogName = (): Option[] =>
  option('--name <name>', 'the name that Workflows give as spec.catalog; "default" by default');

const catalogCommands = (): Definition[] => [
  {
    usage: 'list <dir>',
    summary: "list a folder's skills, and what could not be loaded",
    options: [flags.output()],
    load: async () => (await import('./commands/catalog-list.ts')).catalogList,
  },
  {
    usage: 'lint <dir>',
    summary: 'check skills strictly, and show their token cost',
    options: [flags.output()],
    load: async () => (await import('./commands/catalog-lint.ts')).catalogLint,
  },
  {
    usage: 'route <dir> <text>',
    summary: 'rank the skills for a task',
    options: [[new Option('--limit <count>', 'how many to show').argParser(wholeNumber)], flags.output()],
    load: async () => (await import('./commands/catalog-route.ts')).catalogRoute,
  },
  {
    usage: 'pack <dir>',
    summary: 'print a folder as ConfigMaps, for GitOps',
    options: [catalogName(), option('-n, --namespace <name>', 'the namespace to write into each')],
    load: async () => (await import('./commands/catalog-pack.ts')).catalogPack,
  },
  {
    usage: 'push <dir>',
    summary: 'apply a folder to the cluster as ConfigMaps',
    options: [catalogName(), flags.cluster()],
    load: async () => (await import('./commands/catalog-push.ts')).catalogPush,
  },
];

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
    .addHelpText('after', '\nExit status: 0 success, 1 the run failed, 2 bad input, 3 the run waits for a person.');
  const add = (parent: Command, { usage, summary, options, load }: Definition): void => {
    const command = parent.command(usage).description(summary);
    for (const each of options.flat()) command.addOption(each);
    command.action(async () =>
      ended(await (await load())(...([...command.processedArgs, command.opts(), terminal] as never[]))),
    );
  };
  for (const definition of [...workflowCommands(), ...runCommands(), ...actCommands()]) add(program, definition);
  const catalog = program.command('catalog').description('inspect a folder of skills, or send it to a cluster');
  for (const definition of catalogCommands()) add(catalog, definition);
  return program;
}
