import { count, truncate } from '../../core/input/text.ts';
import { taskOf } from '../../core/prompt/input.ts';
import { asksToImplement, situationOf } from '../../core/prompt/situation.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Conversation } from '../agent/conversation.ts';
import { compose, promptInputOf } from '../agent/prompt.ts';
import type { Attempt, Result } from '../attempt.ts';
import type { Setting } from '../setting.ts';
import type { Workplace } from '../tools/workplace.ts';
import type { Objection } from './judge.ts';
import { findStubs, type Sources, type Stub } from './stubs.ts';

const LINE_CHARS = 160;

/** A result has one Concern, the first. Each is also a warning. */
export function addConcern(attempt: Attempt, result: Result, concern: Cause | undefined): Result {
  if (!concern) return result;
  attempt.warn(`Its result is a Concern. ${concern.message}`);
  return { ...result, concern: result.concern ?? concern };
}

/** Looks for stubs in an agent's result. One that has any goes to the step's reviewer, or succeeds as a Concern. */
export async function vet(
  setting: Setting,
  result: Result,
  workplace?: Workplace,
  said?: Conversation,
): Promise<Result | Objection> {
  const { attempt, mask } = setting;
  const { reviewer } = attempt.assignment.step.spec;
  const stubs = findStubs(result, () => sourcesOf(setting, result, said)).map(({ where, line }) => ({
    where,
    line: mask.text(line),
  }));
  if (stubs.length === 0) return result;
  const suspect = (concern: Cause): Result => addConcern(attempt, result, concern);
  const concern = {
    reason: 'StubMarkers',
    message: `It has ${count(stubs.length, 'stub marker')}: ${listed(stubs, 3).join('; ')}.`,
  };
  if (reviewer === undefined) return suspect(concern);

  const findings = listed(stubs, 20)
    .map((line) => `- ${line}`)
    .join('\n');
  const { review, REJECTED } = await import('./review.ts');
  const { verdict, reason } = await review(setting, { reviewer, result, findings, concern, workplace });
  const why = truncate(mask.text(reason), 1000);
  switch (verdict) {
    case 'accept':
      return result;
    case 'doubt':
      return suspect({ reason: 'ReviewerDoubt', message: `The reviewer "${reviewer}" accepted it with doubt: ${why}` });
    case 'none':
      return suspect({ ...concern, message: `${concern.message} The reviewer "${reviewer}" gave no verdict. ${why}` });
    case 'reject':
      return {
        failure: {
          reason: REJECTED,
          message: `The reviewer "${reviewer}" sent the result back: ${why}`,
          retryable: true,
        },
        feedback: `A reviewer sent your result back:\n${reason}\n\nThese look unfinished:\n${findings}\n\nFinish the work, and then answer again.`,
      };
  }
}

function listed(stubs: readonly Stub[], most: number): string[] {
  const shown = stubs
    .slice(0, most)
    .map(({ where, line }) => `${JSON.stringify(truncate(line, LINE_CHARS))} in ${where}`);
  return stubs.length > most ? [...shown, `and ${stubs.length - most} more`] : shown;
}

/**
 * An answer may quote the prompt, the dependencies' outputs and the tools' results. A subagent's report is the step's own
 * work. So is all of an answer that is itself the implementation asked for, as it may be a skeleton handed back.
 */
function sourcesOf(setting: Setting, { output }: Result, said?: Conversation): Sources {
  const input = promptInputOf(setting);
  const task = taskOf(input);
  const { reviews } = situationOf(input, task);
  const isTheWork = input.step.spec.tools.length === 0 && task.agent.type !== 'command' && !reviews;
  if (isTheWork && asksToImplement(task) && !output.includes(task.description)) return { shown: [] };
  const { system, user } = said?.prompt ?? compose(input).prompt;
  const results = (said?.history ?? []).flatMap((message) => (message.role === 'tool' ? message.results : []));
  const read = results.filter(({ name }) => name !== 'delegate').map(({ text }) => text);
  // Together the outputs may be more than the heap holds.
  function* shown(): Generator<string> {
    yield* [system, user, ...read];
    for (const dependency of input.dependencies) yield dependency.output;
  }
  return { shown: shown(), reviews };
}
