import { hash } from 'node:crypto';
import { z } from 'zod';
import type { Agent } from '../../core/catalog/agent.ts';
import { isFields } from '../../core/input/fields.ts';
import { findCandidates, lastAnswer } from '../../core/input/json-answer.ts';
import { parseStrictly } from '../../core/input/json-source.ts';
import { count } from '../../core/input/text.ts';
import { briefOf } from '../../core/prompt/brief.ts';
import { reviewerPrompt, VERDICT_FORM } from '../../core/prompt/reviewer.ts';
import { STALLED, type Cause } from '../../core/run/report.ts';
import type { Prompt } from '../../core/run/transcript.ts';
import { turnsIn } from '../agent/conversation.ts';
import { answerConcern, converse, type Loop } from '../agent/loop.ts';
import { promptInputOf } from '../agent/prompt.ts';
import { Thread } from '../agent/thread.ts';
import { OUT_OF_TURNS } from '../agent/turns.ts';
import { StepFailure, type Attempt, type Result } from '../attempt.ts';
import { TOOL_CALL_MISSING } from '../models/reply.ts';
import type { Setting } from '../setting.ts';
import { Ends, pageChars } from '../tools/page.ts';
import { readOutputTool } from '../tools/read-output.ts';
import { readSkillTool } from '../tools/read-skill.ts';
import { readTool } from '../tools/read.ts';
import type { Tool } from '../tools/tool.ts';
import type { Workplace } from '../tools/workplace.ts';

export const REJECTED = 'ReviewRejected';

const MOST_TURNS = 15;
const MOST_ANSWERS = 3;
/** A reviewer that ends so has no verdict. That is no fault of the result, which stays a Concern. */
const NO_VERDICT = [
  STALLED,
  OUT_OF_TURNS,
  'ContextOverflow',
  'OutputLimit',
  'EmptyReply',
  'ContentFiltered',
  TOOL_CALL_MISSING,
];

const verdictSchema = z.object({ verdict: z.enum(['accept', 'doubt', 'reject']), reason: z.string() });
const { $schema: _dialect, ...VERDICT } = z.toJSONSchema(verdictSchema);

export type Verdict = z.infer<typeof verdictSchema> | { verdict: 'none'; reason: string };

export interface Case {
  reviewer: string;
  result: Result;
  findings: string;
  concern: Cause;
  workplace?: Workplace;
}

/** Has an agent judge a suspect result. It can read the work and change nothing, and its turns are checkpointed. */
export async function review(setting: Setting, matter: Case): Promise<Verdict> {
  const { attempt } = setting;
  const agent = reviewerOf(setting, matter.reviewer);
  const thread = new Thread(attempt, threadOf(setting, matter.result));
  const trouble = { health: 'Concern', ...matter.concern } as const;
  const loop: Loop = {
    agent,
    model: await setting.openAgent(agent.id),
    tools: (window) => toolsFor(setting, matter, thread.prompt, window),
    turns: {
      taken: turnsIn(thread.history),
      check() {
        if (this.taken >= MOST_TURNS)
          throw StepFailure.lasting(OUT_OF_TURNS, `It was still reading after ${count(MOST_TURNS, 'turn')}.`);
      },
    },
    brief: () =>
      `Judge whether a result with these markers does its task.\n${matter.findings}\n\n${briefOf(promptInputOf(setting))}`,
    outputSchema: VERDICT,
    trouble,
    refit: (contextWindow) => ({ ...promptFor(setting, matter, { ...agent, contextWindow }), window: contextWindow }),
  };
  attempt.trouble(trouble);
  if (!thread.hasBegun) thread.commitInPassing({ prompt: promptFor(setting, matter, agent) });
  try {
    return await verdictOf(attempt, thread, loop);
  } catch (error) {
    if (!(error instanceof StepFailure && NO_VERDICT.includes(error.failure.reason))) throw error;
    return { verdict: 'none', reason: error.message };
  } finally {
    attempt.trouble();
  }
}

function reviewerOf({ catalog }: Setting, id: string): Agent {
  const agent = catalog.agents.get(id);
  if (agent && agent.type !== 'command') return agent;
  const fault = agent ? "is a coding agent, which can't be kept from changing files" : "is not in the run's catalog";
  throw StepFailure.lasting('UnknownAgent', `The reviewer "${id}" ${fault}. Name an agent that has a model.`);
}

/** The same for a result that a later attempt finds in its checkpoints, and another for each result after that. */
function threadOf({ attempt, mask }: Setting, { output, changes }: Result): string {
  const round = 1 + attempt.assignment.failures.filter(({ reason }) => reason === REJECTED).length;
  return `review ${round} (${hash('sha256', JSON.stringify([mask.text(output), changes])).slice(0, 8)})`;
}

/** By the names under which `read_output` has them. */
function textsOf({ mask }: Setting, { output, changes = '' }: Result): { id: string; output: string }[] {
  return Object.entries({ result: output, changes }).map(([id, text]) => ({ id, output: mask.text(text) }));
}

function promptFor(setting: Setting, { result, findings }: Case, agent: Agent): Prompt {
  const half = Math.ceil(pageChars(agent.contextWindow) / 3);
  const [output = '', changes] = textsOf(setting, result).map(({ id, output: text }) => {
    const ends = new Ends(half, half);
    ends.add(text);
    return ends.text(` To read on, call read_output with ${JSON.stringify({ step: id, from: half + 1 })}.`);
  });
  const { prompt, warnings } = reviewerPrompt(promptInputOf(setting), agent, { output, changes, findings });
  for (const warning of warnings) setting.attempt.warn(warning);
  return prompt;
}

function toolsFor(setting: Setting, { result, workplace }: Case, prompt: Prompt, window?: number): Tool[] {
  const { catalog } = setting;
  const named = new Set(
    prompt.loaded.flatMap(({ skill, state }) => (state === 'named' ? (catalog.skills.get(skill) ?? []) : [])),
  );
  return [
    ...(workplace ? [readTool(workplace, pageChars(window))] : []),
    ...(prompt.user.includes('call read_output') ? [readOutputTool(textsOf(setting, result), window)] : []),
    ...(named.size > 0
      ? [readSkillTool(catalog, [...named], promptInputOf(setting).env, () => undefined, window)]
      : []),
  ];
}

async function verdictOf(attempt: Attempt, thread: Thread, loop: Loop): Promise<Verdict> {
  for (;;) {
    const verdict = verdictIn(await converse(attempt, thread, loop));
    const concern = answerConcern(thread, loop);
    if (verdict?.verdict === 'accept' && concern) return { verdict: 'doubt', reason: concern.message };
    if (verdict) return verdict;
    const answers = thread.history.filter(({ role }) => role === 'assistant').length - turnsIn(thread.history);
    if (answers >= MOST_ANSWERS) return { verdict: 'none', reason: `None of its ${answers} answers held one.` };
    await thread.commit({ messages: [{ role: 'user', text: `That is no verdict. ${VERDICT_FORM}` }] });
  }
}

const WORDED = /^[^\w\n]*(?:(?:final )?verdict\W+)?(accept|doubt|reject)(?:ed)?[*_]*(?:$|[ \t]*[:.,–—-])/gim;

/**
 * The last JSON with a verdict, or an answer that opens with the verdict as a word of its own. An answer that also
 * has a line with another verdict has none.
 */
function verdictIn(answer: string): Verdict | undefined {
  const worded = [...answer.matchAll(WORDED)];
  const json = lastAnswer(
    findCandidates(answer).filter(({ text }) => /verdict/i.test(text)),
    answer,
  );
  if (json === 'ambiguous') return undefined;
  const parsed = json && parseStrictly(json.text);
  const [first] = worded;
  const opens = first !== undefined && !/\w/.test(answer.slice(0, first.index));
  const given = parsed
    ? 'value' in parsed && parsed.value
    : opens && { verdict: first[1], reason: answer.slice(first.index + first[0].length).trim() };
  if (!isFields(given)) return undefined;
  const verdict = String(given.verdict).toLowerCase();
  if (worded.some(([, word]) => word?.toLowerCase() !== verdict)) return undefined;
  return verdictSchema.safeParse({ verdict, reason: given.reason || 'It gave no reason.' }).data;
}
