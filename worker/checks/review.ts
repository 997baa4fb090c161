import { hash } from 'node:crypto';
import { z } from 'zod';
import type { Reason } from '../../core/api/reasons.ts';
import type { Agent } from '../../core/catalog/agent.ts';
import { findJsonCandidates, pickJsonAnswer } from '../../core/parse/json-answer.ts';
import { isRecord, parseStrictJson } from '../../core/parse/json.ts';
import { composeReviewerPrompt, REVIEW_VERDICT_FORMAT } from '../../core/prompt/reviewer.ts';
import { formatTaskSummary } from '../../core/prompt/sections.ts';
import type { Cause } from '../../core/run/report.ts';
import type { Prompt } from '../../core/run/transcript.ts';
import { formatCount } from '../../core/text.ts';
import { CONVERSATION_FAILURES, type LoopConfig } from '../agent/loop-config.ts';
import { findAnswerConcern, runAgentLoop } from '../agent/loop.ts';
import { buildPromptInput } from '../agent/prompt.ts';
import { countTurns, Thread } from '../agent/thread.ts';
import { hasFailureReason, StepFailure, type StepResult } from '../attempt/attempt.ts';
import type { StepContext } from '../context/step-context.ts';
import { createReadTool } from '../tools/files.ts';
import { HeadAndTail, pageChars } from '../tools/page.ts';
import { createReadOutputTool } from '../tools/read-output.ts';
import { createReadSkillTool } from '../tools/read-skill.ts';
import type { StepEnvironment } from '../tools/step-environment.ts';
import type { Tool } from '../tools/tool.ts';

const MAX_TURNS = 15;
const MAX_ANSWERS = 3;
/** A review that fails for one of these reasons has no verdict, and the result succeeds with a Concern. */
const NO_VERDICT: Reason[] = [...CONVERSATION_FAILURES, 'MaxTurnsExceeded'];

const verdictSchema = z.object({ verdict: z.enum(['accept', 'doubt', 'reject']), reason: z.string() });
const { $schema: _dialect, ...VERDICT } = z.toJSONSchema(verdictSchema);

type ReviewVerdict = z.infer<typeof verdictSchema> | { verdict: 'none'; reason: string };

interface ReviewRequest {
  reviewer: string;
  result: StepResult;
  findings: string;
  concern: Cause;
  environment?: StepEnvironment;
}

/** Has an agent review a result with stub markers. Its tools are read-only, and its turns are checkpointed. */
export async function reviewResult(context: StepContext, request: ReviewRequest): Promise<ReviewVerdict> {
  const { attempt } = context;
  const agent = findReviewer(context, request.reviewer);
  const thread = new Thread(attempt, buildThreadName(context, request.result));
  const problem = { health: 'Concern', ...request.concern } as const;
  const loop: LoopConfig = {
    agent,
    model: await context.openAgentModel(agent.id),
    tools: (window) => buildTools(context, request, thread.prompt, window),
    turns: {
      taken: countTurns(thread.history),
      check() {
        if (this.taken < MAX_TURNS) return;
        const message = `It was still reading after ${formatCount(MAX_TURNS, 'turn')}.`;
        throw StepFailure.permanent('MaxTurnsExceeded', message);
      },
    },
    describeTask: () =>
      `Judge whether a result with these markers does its task.\n${request.findings}\n\n${formatTaskSummary(buildPromptInput(context))}`,
    outputSchema: VERDICT,
    standingProblem: problem,
    fitToWindow: (window) => ({ ...buildPrompt(context, request, { ...agent, contextWindow: window }), window }),
  };
  attempt.setHealth(problem);
  if (!thread.hasStarted) thread.commitInBackground({ prompt: buildPrompt(context, request, agent) });
  try {
    return await askForVerdict(thread, loop);
  } catch (error) {
    if (!hasFailureReason(error, NO_VERDICT)) throw error;
    return { verdict: 'none', reason: error.message };
  } finally {
    attempt.setHealth();
  }
}

function findReviewer({ catalog }: StepContext, id: string): Agent {
  const agent = catalog.agents.get(id);
  if (agent && agent.type !== 'command') return agent;
  const problem = agent ? "is a coding agent, which can't be kept from changing files" : "is not in the run's catalog";
  throw StepFailure.permanent('UnknownAgent', `The reviewer "${id}" ${problem}. Name an agent that has a model.`);
}

/** The name depends on the result, so a later attempt resumes a review only if the result is the same. */
function buildThreadName({ attempt, mask }: StepContext, { output, changes }: StepResult): string {
  const round = 1 + attempt.assignment.failures.filter(({ reason }) => reason === 'ReviewRejected').length;
  return `review ${round} (${hash('sha256', JSON.stringify([mask.text(output), changes])).slice(0, 8)})`;
}

/** The ids are the names that the reviewer passes to `read_output`. */
function listTexts({ mask }: StepContext, { output, changes = '' }: StepResult): { id: string; output: string }[] {
  return Object.entries({ result: output, changes }).map(([id, text]) => ({ id, output: mask.text(text) }));
}

function buildPrompt(context: StepContext, { result, findings }: ReviewRequest, agent: Agent): Prompt {
  const half = Math.ceil(pageChars(agent.contextWindow) / 3);
  const [output = '', changes] = listTexts(context, result).map(({ id, output: text }) => {
    const ends = new HeadAndTail(half, half);
    ends.add(text);
    return ends.text(` To read on, call read_output with ${JSON.stringify({ step: id, from: half + 1 })}.`);
  });
  const { prompt, warnings } = composeReviewerPrompt(buildPromptInput(context), agent, { output, changes, findings });
  for (const warning of warnings) context.attempt.warn(warning);
  return prompt;
}

function buildTools(context: StepContext, request: ReviewRequest, prompt: Prompt, window?: number): Tool[] {
  const { catalog } = context;
  const { result, environment } = request;
  const named = prompt.loaded.flatMap(({ skill, state }) => (state === 'named' && catalog.skills.get(skill)) || []);
  const skills = [...new Set(named)];
  return [
    ...(environment ? [createReadTool(environment, pageChars(window))] : []),
    ...(prompt.user.includes('call read_output') ? [createReadOutputTool(listTexts(context, result), window)] : []),
    ...(skills.length > 0
      ? [createReadSkillTool(catalog, skills, buildPromptInput(context).env, () => {}, window)]
      : []),
  ];
}

async function askForVerdict(thread: Thread, loop: LoopConfig): Promise<ReviewVerdict> {
  for (;;) {
    const verdict = parseVerdict(await runAgentLoop(thread, loop));
    const concern = findAnswerConcern(thread, loop);
    if (verdict?.verdict === 'accept' && concern) return { verdict: 'doubt', reason: concern.message };
    if (verdict) return verdict;
    const answers = thread.history.filter(({ role }) => role === 'assistant').length - countTurns(thread.history);
    if (answers >= MAX_ANSWERS) return { verdict: 'none', reason: `None of its ${answers} answers held one.` };
    await thread.commit({ messages: [{ role: 'user', text: `That is no verdict. ${REVIEW_VERDICT_FORMAT}` }] });
  }
}

const VERDICT_WORD = /^[^\w\n]*(?:(?:final )?verdict\W+)?(accept|doubt|reject)(?:ed)?[*_]*(?:$|[ \t]*[:.,–—-])/gim;

/** Reads the last JSON value with a verdict, or else the first word. Returns undefined if another line disagrees. */
function parseVerdict(answer: string): ReviewVerdict | undefined {
  const worded = [...answer.matchAll(VERDICT_WORD)];
  const candidates = findJsonCandidates(answer).filter(({ text }) => /verdict/i.test(text));
  const json = pickJsonAnswer(candidates, answer);
  if (json === 'ambiguous') return undefined;
  const parsed = json && parseStrictJson(json.text);
  const [first] = worded;
  const opens = first !== undefined && !/\w/.test(answer.slice(0, first.index));
  const given = parsed
    ? 'value' in parsed && parsed.value
    : opens && { verdict: first[1], reason: answer.slice(first.index + first[0].length).trim() };
  if (!isRecord(given)) return undefined;
  const verdict = String(given.verdict).toLowerCase();
  if (worded.some(([, word]) => word?.toLowerCase() !== verdict)) return undefined;
  return verdictSchema.safeParse({ verdict, reason: given.reason || 'It gave no reason.' }).data;
}
