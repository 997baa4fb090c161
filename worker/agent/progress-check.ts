// Compares a step's turn count with the number expected for its complexity.
import { findJsonCandidates } from '../../core/parse/json-answer.ts';
import { getField, tryParseJson } from '../../core/parse/json.ts';
import { TURNS_EXPECTED } from '../../core/prompt/rules.ts';
import { formatCount } from '../../core/text.ts';
import { resetContext } from './compaction.ts';
import type { LoopConfig } from './loop-config.ts';
import { countTurns, type Thread } from './thread.ts';

/** Checkpoint marks, which record that a check has run. */
const ASSESSED = 'assessed';
const OVERRUN = 'overrun';

/** The share of the expected turns after which the acceptance criteria are assessed. */
const ASSESS_AT = 0.8;

const QUESTION =
  'First write one line of JSON that lists the number of each acceptance criterion that the record shows to be met ' +
  'already, such as {"criteriaMet": [1, 3]} or {"criteriaMet": []}.';

/** Runs any check that is due before the next turn of the step's main thread. Each check runs once per step. */
export async function checkProgress(thread: Thread, loop: LoopConfig): Promise<void> {
  const { complexity } = thread.prompt;
  const { spec, work } = thread.attempt.assignment.step;
  if (complexity === undefined || work.kind !== 'agent') return;
  const [turns, expected] = [countTurns(thread.history), TURNS_EXPECTED[complexity]];
  if (turns >= ASSESS_AT * expected && work.acceptance.length > 0 && !thread.marks.has(ASSESSED)) {
    await assessCriteria(thread, loop, work.acceptance.length);
  }
  if (turns >= 2 * expected && !thread.marks.has(OVERRUN)) {
    const text = `Step "${spec.id}" has taken ${formatCount(turns, 'turn')}, twice the ${expected} expected of a ${complexity} task. Its work so far is checkpointed, and it continues. If that is usual for it, raise its complexity or split it.`;
    thread.attempt.warn(text);
    await thread.commit({ messages: [{ role: 'log', text }], marks: [OVERRUN] });
  }
}

/** One request both counts the criteria that are met and writes a hand-off, which is used only if too few are met. */
async function assessCriteria(thread: Thread, loop: LoopConfig, criteria: number): Promise<void> {
  const { isWrittenByModel, writeHandOff } = await import('./hand-off.ts');
  const request = { name: 'progress check', messages: thread.messages, question: QUESTION };
  const text = await writeHandOff(thread, loop, request);
  const met = countCriteriaMet(text, criteria);
  thread.stage({ marks: [ASSESSED] });
  if (met === undefined || met >= criteria / 2 || !isWrittenByModel(text)) return thread.commit();
  const why = `Most of the turns expected are used, with ${met} of ${criteria} acceptance criteria met`;
  return resetContext(thread, loop, { why, text, keeps: 0 });
}

/** Returns undefined if the reply is ambiguous. A reset loses detail, so it is never based on a guess. */
function countCriteriaMet(reply: string, criteria: number): number | undefined {
  const json = findJsonCandidates(reply).findLast(({ text }) => text.includes('criteriaMet'));
  const listed = json && getField(tryParseJson(json.text), 'criteriaMet');
  // Small models answer in prose even when asked for JSON.
  const written = json ? Array.isArray(listed) && listed.join() : /criteria met\W*?:(.*)/i.exec(reply)?.[1];
  if (typeof written !== 'string') return undefined;
  const list = written.replaceAll(/[*_`#]|\.\s*$/g, '').trim();
  if (/^none$/i.test(list) || (json && list === '')) return 0;
  const items = list.split(/,(?: and\b)?|;|\band\b/);
  const ranges = items.map((item) => /^(\d+)(?:\s*(?:[-–—]|to|through)\s*(\d+))?$/.exec(item.trim()));
  if (ranges.includes(null)) return undefined;
  const isMet = (number: number): boolean =>
    ranges.some((range) => number >= Number(range?.[1]) && number <= Number(range?.[2] ?? range?.[1]));
  return Array.from({ length: criteria }, (_, at) => at + 1).filter(isMet).length;
}
