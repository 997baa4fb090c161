import { complexities, type Complexity } from '../api/step.ts';
import type { AgentTask, PromptInput } from './input.ts';
import { estimateTokens } from './tokens.ts';

/** The facts about a step that decide which resources it gets. */
export interface StepSituation {
  task: string;
  complexity: Complexity;
  /** Whether the task is to verify, review or test something, or a script will verify it. */
  verifies: boolean;
  /** Whether the task is to assess work, not only to check it. */
  reviews: boolean;
  /** The vendor of the coding agent that runs the step, if it is a known one. */
  vendor?: string;
  /** Whether the step has the `ask` tool. */
  mayAsk: boolean;
  hasFailedCall: boolean;
  failedAttempts: number;
}

/** Selects the files that the library's `context-loading.md` lists for the task's type. */
export const TASK_TYPE = Symbol('task type');

export interface ResourceRule {
  /** Files or folders, relative to the skill's `resources/` or its folder. `_shared/` means the nearest one. */
  files: readonly string[] | ((situation: StepSituation) => readonly string[]) | typeof TASK_TYPE;
  /** Returns the reason to load the files in this situation, or false to skip them. */
  when: (situation: StepSituation) => string | false;
  /** If this returns true, the files are only listed, to be read before finishing. */
  laterIf?: (situation: StepSituation) => boolean;
}

const fromMedium: ResourceRule['when'] = ({ complexity }) => complexity !== 'simple' && `${complexity} task`;
const complex: ResourceRule['when'] = ({ complexity }) => complexity === 'complex' && 'complex task';
const complexCheck: ResourceRule['when'] = (now) => complex(now) && 'verifying a complex task';
const afterError: ResourceRule['when'] = (now) =>
  now.failedAttempts > 0 ? 'retry' : now.hasFailedCall && 'a call failed';
const notVerifying: ResourceRule['laterIf'] = ({ verifies }) => !verifies;

/** Selects a step's resources. Earlier rules come first in the prompt, so they win when space is short. */
export const resourceRules: readonly ResourceRule[] = [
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
  { files: ['_shared/core/common-checklist.md'], when: complexCheck, laterIf: notVerifying },
  { files: ['_shared/core/lessons-learned.md'], when: afterError },
  { files: ['_shared/conditional/quality-score.md'], when: (now) => now.reviews && 'reviewing' },
  { files: ['_shared/conditional/experiment-ledger.md'], when: (now) => now.failedAttempts >= 1 && 'retry' },
  { files: ['_shared/conditional/exploration-loop.md'], when: (now) => now.failedAttempts >= 2 && 'failed twice' },
];

/** Selects the resources that a step's reviewer gets from that step's skills. */
export const reviewerResourceRules: readonly ResourceRule[] = [
  { files: ['_shared/conditional/quality-score.md'], when: () => 'reviewing' },
  { files: ['checklist.md'], when: () => 'verifying' },
  { files: ['_shared/core/common-checklist.md'], when: complexCheck },
  { files: ['_shared/conditional/experiment-ledger.md'], when: (now) => now.failedAttempts >= 1 && 'retry' },
];

/** A task states its request at the start. The rest is mostly material, such as a pasted diff. */
const CHARS_EXAMINED = 4000;

/** Returns the step's situation before its first turn. */
export function buildSituation(input: PromptInput, { work, agent, description }: AgentTask): StepSituation {
  const task = description.slice(0, CHARS_EXAMINED);
  const reviews = REVIEWS.test(task);
  return {
    task,
    complexity: input.complexity ?? work.complexity ?? estimateComplexity(task),
    verifies: work.verify !== undefined || reviews || VERIFIES.test(task),
    reviews,
    vendor: detectVendor(agent.command ?? ''),
    mayAsk: input.step.spec.tools.includes('ask'),
    hasFailedCall: false,
    failedAttempts: input.failures.length,
  };
}

/** Matches one of the verbs as a command: `Review the diff`, but not `Add a review page`. */
function imperative(verbs: string): RegExp {
  const start = String.raw`(?:^|[.!?;:,] |\b(?:and|then|please|must|should|you|is to) )[-*#>\d.) ]{0,8}`;
  return new RegExp(String.raw`${start}(?:\w+ly )?(?:${verbs})\b`, 'im');
}

const perform = (nouns: string): string => `(?:do|run|perform|conduct) (?:[\\w-]+ ){0,4}(?:${nouns})`;
const REVIEWS = imperative(
  `review|audit|assess|evaluate|critique|(?:code|security|design) review|${perform('review|audit|assessment')}`,
);
const VERIFIES = imperative(`verify|test|check|double-check|inspect|qa|${perform('tests?|checks?|verification|qa')}`);

const IMPLEMENTS = imperative('implement|complete|finish|fill in');

export function asksToImplement({ description }: AgentTask): boolean {
  // A pasted `TODO: implement` is not a request.
  return IMPLEMENTS.test(description.slice(0, CHARS_EXAMINED).replaceAll(/\b(?:TODO|FIXME)\b.*/gi, ''));
}

const BUILD_VERBS =
  /\b(build|implement|create|design|develop|refactor|integrate|optimi[sz]e|investigate|audit|plan|migrate|set up)\b/i;
const BROAD_SCOPE =
  /\b(architect\w*|re-?design|re-?write|overhaul|migrate|end[- ]to[- ]end|from scratch|entire|full[- ]stack|distributed|multi-(?:tenant|region|service)|across (?:all|the|every)|system-wide)\b/gi;
const FILE_NAME = /^[\w./-]*\w\w\.[a-z]{1,4}$/;

/** A heuristic on the task's wording and size. `escalateComplexity` corrects a low estimate when the step runs long. */
function estimateComplexity(task: string): Complexity {
  const distinct = (found: readonly string[]): number => new Set(found.map((word) => word.toLowerCase())).size;
  const words = task.split(/[\s,;`'"()]+/).map((word) => word.replace(/[.:]$/, ''));
  const files = distinct(words.filter((word) => word.length < 200 && FILE_NAME.test(word)));
  const parts = 1 + (task.match(/,? (?:and|then) |[,;] |[、，；]|\n *(?:[-*]|\d+[.)]) /g)?.length ?? 0);
  const signals = [
    BUILD_VERBS.test(task) ? 1 : 0,
    2 * distinct(task.match(BROAD_SCOPE) ?? []),
    files >= 4 ? 3 : files >= 2 ? 1 : 0,
    parts >= 4 || estimateTokens(task) > 120 ? 1 : 0,
    parts >= 7 ? 1 : 0,
  ];
  const score = signals.reduce((sum, signal) => sum + signal);
  return score >= 3 ? 'complex' : score >= 1 ? 'medium' : 'simple';
}

export const TURNS_EXPECTED: Readonly<Record<Complexity, number>> = { simple: 5, medium: 15, complex: 25 };

/** Returns the complexity of a step that has taken this many turns and needs another. */
export function escalateComplexity(start: Complexity, turns: number): Complexity {
  return complexities.slice(complexities.indexOf(start)).find((tier) => turns < TURNS_EXPECTED[tier]) ?? 'complex';
}

/** Matches a program or its npm package: `codex`, `/usr/bin/claude`, `@google/gemini-cli@1.2`. */
const PROGRAM = /(?:^|\/)(claude|codex|gemini|qwen)(?:-code|-cli)?(?:\.[cm]?js|\.exe)?(?:@[^/]*)?$/;

/** Returns the first known coding agent in a command line, ignoring variable assignments and model names. */
export function detectVendor(command: string): string | undefined {
  const words = command.split(/[\s"';&|()]+/);
  const isOptionValue = (at: number): boolean => /^(-m|--model|--provider|cd)$/.test(words[at - 1] ?? '');
  const programs = words.filter((word, at) => !word.includes('=') && !isOptionValue(at));
  return programs.map((word) => PROGRAM.exec(word)?.[1]).find(Boolean);
}
