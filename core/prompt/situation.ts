import { type Complexity, complexities } from '../workflow/step.ts';
import type { PromptInput, Task } from './input.ts';
import type { Situation } from './rules.ts';
import { estimateTokens } from './tokens.ts';
import { vendorOf } from './vendor.ts';

/** A task says what it asks for at its start. What follows is mostly material, such as a pasted diff. */
const CHARS_JUDGED = 4000;

/** The step's situation before its first turn. */
export function situationOf(input: PromptInput, { work, agent, description }: Task): Situation {
  const task = description.slice(0, CHARS_JUDGED);
  const reviews = REVIEWS.test(task);
  return {
    task,
    complexity: input.complexity ?? work.complexity ?? estimateComplexity(task),
    verifies: work.verify !== undefined || reviews || VERIFIES.test(task),
    reviews,
    vendor: vendorOf(agent.command ?? ''),
    mayAsk: input.step.spec.tools.includes('ask'),
    hasFailedCall: false,
    failedAttempts: input.failures.length,
  };
}

/** Matches one of these as an order: `Review the diff`, but not `Add a review page`. */
function order(verbs: string): RegExp {
  const start = String.raw`(?:^|[.!?;:,] |\b(?:and|then|please|must|should|you|is to) )[-*#>\d.) ]{0,8}`;
  return new RegExp(String.raw`${start}(?:\w+ly )?(?:${verbs})\b`, 'im');
}

const perform = (nouns: string): string => `(?:do|run|perform|conduct) (?:[\\w-]+ ){0,4}(?:${nouns})`;
const REVIEWS = order(
  `review|audit|assess|evaluate|critique|(?:code|security|design) review|${perform('review|audit|assessment')}`,
);
const VERIFIES = order(`verify|test|check|double-check|inspect|qa|${perform('tests?|checks?|verification|qa')}`);

const IMPLEMENTS = order('implement|complete|finish|fill in');

export function asksToImplement({ description }: Task): boolean {
  // A pasted `TODO: implement` is no order.
  return IMPLEMENTS.test(description.slice(0, CHARS_JUDGED).replaceAll(/\b(?:TODO|FIXME)\b.*/gi, ''));
}

const MAKES =
  /\b(build|implement|create|design|develop|refactor|integrate|optimi[sz]e|investigate|audit|plan|migrate|set up)\b/i;
const SWEEPING =
  /\b(architect\w*|re-?design|re-?write|overhaul|migrate|end[- ]to[- ]end|from scratch|entire|full[- ]stack|distributed|multi-(?:tenant|region|service)|across (?:all|the|every)|system-wide)\b/gi;
const FILE_NAME = /^[\w./-]*\w\w\.[a-z]{1,4}$/;

/** A guess from the task's wording and size. One that is too low is mended when the step outgrows its turns. */
function estimateComplexity(task: string): Complexity {
  const distinct = (found: readonly string[]): number => new Set(found.map((word) => word.toLowerCase())).size;
  const words = task.split(/[\s,;`'"()]+/).map((word) => word.replace(/[.:]$/, ''));
  const files = distinct(words.filter((word) => word.length < 200 && FILE_NAME.test(word)));
  const parts = 1 + (task.match(/,? (?:and|then) |[,;] |[、，；]|\n *(?:[-*]|\d+[.)]) /g)?.length ?? 0);
  const signs = [
    MAKES.test(task) ? 1 : 0,
    2 * distinct(task.match(SWEEPING) ?? []),
    files >= 4 ? 3 : files >= 2 ? 1 : 0,
    parts >= 4 || estimateTokens(task) > 120 ? 1 : 0,
    parts >= 7 ? 1 : 0,
  ];
  const score = signs.reduce((sum, sign) => sum + sign);
  return score >= 3 ? 'complex' : score >= 1 ? 'medium' : 'simple';
}

export const TURNS_EXPECTED: Readonly<Record<Complexity, number>> = { simple: 5, medium: 15, complex: 25 };

/** The complexity of a step that has had this many turns and needs another. */
export function complexityAfter(start: Complexity, turns: number): Complexity {
  return complexities.slice(complexities.indexOf(start)).find((tier) => turns < TURNS_EXPECTED[tier]) ?? 'complex';
}
