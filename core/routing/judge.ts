import type { Clue, Query, Reading } from './query.ts';
import type { Field } from './search-index.ts';

/** A clue, as found in one profile. */
export interface Finding {
  clue: Clue;
  reading: Reading;
  field: Field;
  score: number;
}

/** What a task and one profile have in common. */
export interface Evidence {
  id: string;
  /** Weightiest first. */
  findings: Finding[];
  /** The first of its own keywords that the task holds. */
  keyword?: string;
  /** What the task holds and the profile says it is not for. */
  against: Clue[];
}

export interface Ranked extends Evidence {
  score: number;
  /** Whether it accounts for enough of the task to be chosen. */
  fits: boolean;
  /** Whether a telling word of the task is more than a passing mention in it. */
  namesSubject: boolean;
}

/** How far a word in each field shows that the profile is about that word. */
const PROOF: Record<Field, number> = {
  id: 1,
  keywords: 1,
  table: 1,
  description: 1,
  usage: 0.7,
  theme: 0.6,
  body: 0.3,
};
/** A word that only other profiles hold still shows that the task is in the catalog's field. */
const PROOF_ELSEWHERE = 0.25;
/** Proofs up to this are weak: any long text gathers many, so together they count for one word at most. */
const WEAK = 0.5;
/** A synonym ranks well below the word itself, but shows almost as well that the task is on topic. */
const PROOF_BY_CERTAINTY = 0.35;
/** What is left of a score for each word of a short task that the profile says it is not for. */
const LEFT_WHEN_AVOIDED = 0.6;
const SHORT_TASK_WORDS = 6;
const KEYWORD_BOOST = 1.5;

const sum = (numbers: Iterable<number>): number => [...numbers].reduce((total, number) => total + number, 0);

/**
 * BM25 scores grow with the catalog, so no threshold on them can say that nothing fits. Fit is judged by how many
 * of the task's words a profile accounts for. `known` holds the task's terms that any profile has.
 */
export function createJudge(query: Query, known: ReadonlySet<string>, profiles: number): (found: Evidence) => Ranked {
  const weigh = (term: string): number => query.meaning.get(term) ?? 0;
  const whole = sum(query.meaning.values());
  // The more profiles, the likelier it is that one shares a word by chance: 0 for three, 1 from 180 on.
  const crowding = Math.min(1, Math.max(0, Math.log(profiles / 3) / Math.log(60)));
  // A long task has many words beside its subject, so the share that is asked for falls as it grows.
  const needed = Math.min(0.8 * whole, (0.48 + 0.47 * Math.sqrt(crowding)) * Math.sqrt(whole));

  return (found) => {
    const proofs = new Map(Array.from(known, (term) => [term, PROOF_ELSEWHERE]));
    for (const { clue, reading, field } of found.findings) {
      const proof = PROOF[field] * reading.certainty ** PROOF_BY_CERTAINTY;
      for (const term of clue.covers) proofs.set(term, Math.max(proofs.get(term) ?? 0, proof));
    }
    const proven = sum(Array.from(proofs, ([term, proof]) => proof * weigh(term)));
    const weak = sum(Array.from(proofs, ([term, proof]) => (proof <= WEAK ? proof * weigh(term) : 0)));
    const firm = proven - weak + Math.min(weak, crowding);
    const avoided = sum(Array.from(new Set(found.against.flatMap(({ covers }) => covers)), weigh));
    const namesSubject = found.findings.some(
      ({ clue, field }) => field !== 'body' && clue.covers.some((term) => !query.generic.has(term)),
    );
    const isTriggered = found.keyword !== undefined;
    const refusal = LEFT_WHEN_AVOIDED ** (avoided * Math.min(1, SHORT_TASK_WORDS / whole));
    const relevance = sum(found.findings.map(({ score }) => score)) * (proven / whole);
    return {
      ...found,
      namesSubject,
      score: relevance * refusal * (isTriggered ? KEYWORD_BOOST : 1),
      fits: isTriggered ? avoided <= proven : namesSubject && firm - avoided / 2 >= needed,
    };
  };
}
