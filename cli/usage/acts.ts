import type { Option } from 'commander';
import { flags } from '../flags.ts';
import type { Definition } from './definition.ts';

const act = (): Promise<typeof import('../commands/act.ts')> => import('../commands/act.ts');
const stopping = (): Option[][] => [flags.note(), flags.where(), flags.output()];
const goingOn = (): Option[][] => [flags.where(), flags.machine(), flags.watch(), flags.output()];

export const actCommands = (): Definition[] => [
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
