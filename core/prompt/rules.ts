import type { Complexity } from '../workflow/step.ts';

/** What is known of a step when its resources are chosen. */
export interface Situation {
  task: string;
  complexity: Complexity;
  /** The task is to verify, review or test something, or a script will verify it. */
  verifies: boolean;
  /** The task is to judge work, and not only to check it. */
  reviews: boolean;
  /** Whose coding agent does the step, where one of a known vendor does. */
  vendor?: string;
  /** The step has the tool `ask`. */
  mayAsk: boolean;
  hasFailedCall: boolean;
  failedAttempts: number;
}

/** The files that the library's `context-loading.md` gives for the task's type. */
export const TASK_TYPE = Symbol('task type');

export interface Rule {
  /** Below the skill's `resources/` or its folder; `_shared/` is the nearest one; a folder means its files. */
  files: readonly string[] | ((situation: Situation) => readonly string[]) | typeof TASK_TYPE;
  /** Why the files load in this situation; false where they don't. */
  when: (situation: Situation) => string | false;
  /** Where this holds, the files are only named, to be read before finishing. */
  laterIf?: (situation: Situation) => boolean;
}

const fromMedium: Rule['when'] = ({ complexity }) => complexity !== 'simple' && `${complexity} task`;
const complex: Rule['when'] = ({ complexity }) => complexity === 'complex' && 'complex task';
const afterError: Rule['when'] = (now) => (now.failedAttempts > 0 ? 'retry' : now.hasFailedCall && 'a call failed');
const notVerifying: Rule['laterIf'] = ({ verifies }) => !verifies;

/** What an agent loads that judges a step's result, from that step's skills. */
export const reviewerRules: readonly Rule[] = [
  { files: ['_shared/conditional/quality-score.md'], when: () => 'reviewing' },
  { files: ['checklist.md'], when: () => 'verifying' },
  { files: ['_shared/core/common-checklist.md'], when: (now) => complex(now) && 'verifying a complex task' },
  { files: ['_shared/conditional/experiment-ledger.md'], when: (now) => now.failedAttempts >= 1 && 'retry' },
];

/** Layer 2. Earlier rows come first in the prompt, and so get the room where it is short. */
export const rules: readonly Rule[] = [
  { files: ['lessons-learned.md'], when: () => 'every task' },
  { files: ['execution-protocol.md'], when: () => 'every task' },
  {
    files: ({ vendor }) => [`_shared/runtime/execution-protocols/${vendor}.md`],
    when: ({ vendor }) => vendor !== undefined && `the coding agent is ${vendor}`,
  },
  { files: ['error-playbook.md'], when: afterError },
  { files: ['_shared/core/clarification-protocol.md'], when: (now) => now.mayAsk && 'the step may ask' },
  { files: TASK_TYPE, when: fromMedium },
  { files: ['checklist.md'], when: () => 'verifying', laterIf: notVerifying },
  { files: ['examples.md', 'examples/'], when: fromMedium },
  { files: ['tech-stack.md', 'stack/tech-stack.md', 'snippets.md', 'stack/snippets.md'], when: complex },
  {
    files: ['_shared/core/common-checklist.md'],
    when: (now) => complex(now) && 'verifying a complex task',
    laterIf: notVerifying,
  },
  { files: ['_shared/core/lessons-learned.md'], when: afterError },
  { files: ['_shared/conditional/quality-score.md'], when: (now) => now.reviews && 'reviewing' },
  { files: ['_shared/conditional/experiment-ledger.md'], when: (now) => now.failedAttempts >= 1 && 'retry' },
  { files: ['_shared/conditional/exploration-loop.md'], when: (now) => now.failedAttempts >= 2 && 'failed twice' },
];
