import { Option } from 'commander';
import { option, type CommandDefinition } from '../commands/command.ts';
import { parsePositiveInteger, sharedFlags } from '../input/flags.ts';

const catalogName = (): Option[] =>
  option('--name <name>', 'the name that Workflows give as spec.catalog; "default" by default');

const allowErrors = (): Option[] =>
  option('--allow-errors', 'go on without what does not load; otherwise that is exit status 2');

export const catalogCommands = (): CommandDefinition[] => [
  {
    usage: 'list <dir>',
    summary: "list a folder's skills, and what could not be loaded",
    options: [sharedFlags.output()],
    load: async () => (await import('../commands/catalog-list.ts')).catalogList,
  },
  {
    usage: 'lint <dir>',
    summary: 'check skills strictly, and show their token cost',
    options: [sharedFlags.output()],
    load: async () => (await import('../commands/catalog-lint.ts')).catalogLint,
  },
  {
    usage: 'route <dir> <text>',
    summary: 'rank the skills for a task',
    options: [
      [new Option('--limit <count>', 'how many to show').argParser(parsePositiveInteger)],
      sharedFlags.output(),
    ],
    load: async () => (await import('../commands/catalog-route.ts')).catalogRoute,
  },
  {
    usage: 'pack <dir>',
    summary: 'print a folder as ConfigMaps, for GitOps',
    options: [catalogName(), option('-n, --namespace <name>', 'the namespace to write into each'), allowErrors()],
    load: async () => (await import('../commands/catalog-pack.ts')).catalogPack,
  },
  {
    usage: 'push <dir>',
    summary: 'apply a folder to the cluster as ConfigMaps',
    options: [catalogName(), allowErrors(), sharedFlags.cluster()],
    load: async () => (await import('../commands/catalog-push.ts')).catalogPush,
  },
];
