import { Option } from 'commander';
import { feedbackKinds, replyDebtKinds } from '../../core/run/debt.ts';
import { option, type CommandDefinition } from '../commands/command.ts';
import { parsePositiveInteger, sharedFlags } from '../input/flags.ts';

const act = (): Promise<typeof import('../commands/control.ts')> => import('../commands/control.ts');
const stopping = (): Option[][] => [sharedFlags.note(), sharedFlags.where(), sharedFlags.output()];
const goingOn = (): Option[][] => [
  sharedFlags.where(),
  sharedFlags.machine(),
  sharedFlags.watch(),
  sharedFlags.output(),
];
const recordedAs = (usual: string): Option[] => [
  new Option('--as <event>', `the event to record in place of ${usual}; blocked costs nothing`).choices(replyDebtKinds),
];
const wait = (): Option[] => [
  new Option(
    '--wait <number>',
    'which of the step\'s waits this is for, as "get" shows; refused once that one is over',
  ).argParser(parsePositiveInteger),
];

export const actCommands = (): CommandDefinition[] => [
  {
    usage: 'approve <run> <step>',
    summary: 'let a waiting step go ahead, or a failed one try again',
    options: [wait(), sharedFlags.note(), ...goingOn()],
    load: async () => (await act()).approve,
  },
  {
    usage: 'reject <run> <step>',
    summary: 'fail a step that waits for a person',
    options: [wait(), sharedFlags.note(), recordedAs('redo'), ...goingOn()],
    load: async () => (await act()).reject,
  },
  {
    usage: 'answer <run> <step> <text>',
    summary: "answer an agent's question",
    options: [wait(), recordedAs('clarify'), ...goingOn()],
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
    options: [
      sharedFlags.budget(),
      option('--note <text>', 'a remark or, where debt suspended the run, new requirements for its unfinished steps'),
      ...goingOn(),
    ],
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
    options: [
      option('--note <text>', 'advice for the steps that failed, also kept in the log with your name'),
      ...goingOn(),
    ],
    load: async () => (await act()).retry,
  },
  {
    usage: 'feedback <run> <step> <event>',
    summary: "record a judgement of a step's work or of its review",
    choices: { event: feedbackKinds },
    options: [
      option('--note <text>', 'what happened; lessons and checklist lines are drafted from it'),
      option('--repeated', 'count the error 1.5 times, though the step has not had this event'),
      option('--no-repeated', 'count it once, though the step has had this event'),
      option('--undo', "take back the step's latest such event"),
      sharedFlags.where(),
      sharedFlags.output(),
    ],
    load: async () => (await import('../commands/feedback.ts')).feedback,
  },
];
