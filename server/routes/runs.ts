import { Hono, type Context } from 'hono';
import { z } from 'zod';
import { compareRuns, compareStepInDetail } from '../../client/diff/compare.ts';
import { readBoth, type BeforeAfter } from '../../client/diff/comparison.ts';
import { getRunLesson } from '../../client/runs/feedback.ts';
import { getOutputFromStatus } from '../../client/runs/json.ts';
import { buildPatch } from '../../client/runs/patch.ts';
import type { AppliedCommand, RunReader } from '../../client/runs/reader.ts';
import { ACTION_PAST_TENSE, type CommandRequest } from '../../client/runs/stored-run.ts';
import { readLogLines, readStoredPrompt } from '../../client/runs/transcript.ts';
import { PATCH_STEP } from '../../core/api/step.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { countCodePoints, estimateTokens } from '../../core/prompt/tokens.ts';
import { feedbackKinds } from '../../core/run/debt.ts';
import type { CommandAction } from '../../core/run/events.ts';
import type { StepState } from '../../core/run/run.ts';
import { findOutputStep } from '../../core/run/summary.ts';
import { HttpError, parseRequestBody, rethrowAsNotFound } from '../api/request.ts';
import type {
  RunDecision,
  RunFeedback,
  RunOutputResponse,
  StepPromptResponse,
  StepResponse,
  TextResponse,
  TranscriptLine,
  TranscriptPage,
} from '../api/responses.ts';
import type { ServerEnv } from '../auth/authenticator.ts';
import type { LiveRun } from '../runs/live-run.ts';
import type { RunSource } from '../runs/source.ts';

const EVENTS_PER_PAGE = 100;

/** The state of the run when the sender of a command last saw it. */
const seenSchema = z.strictObject({ startedAt: z.number(), decisionCount: z.int().nonnegative() }).partial();
const noteSchema = seenSchema.extend({ note: z.string().optional() });
const budgetSchema = z.strictObject({ usd: z.number().positive().optional(), tokens: z.int().positive().optional() });
const feedbackKind = z.enum(feedbackKinds);
const waitSchema = z.int().positive().optional();
const answerSchema = seenSchema
  .extend({ text: z.string(), event: feedbackKind.optional(), wait: waitSchema })
  .transform(({ text, ...rest }) => ({ ...rest, note: text }));
const flag = z.boolean().optional();
const feedbackSchema = noteSchema.extend({ event: feedbackKind, repeated: flag, undo: flag });

type Preconditions = z.infer<typeof seenSchema>;

type CommandBody = Omit<CommandRequest, 'action' | 'step' | 'by'> & Preconditions;

const COMMAND_ROUTES: [path: string, action: CommandAction, body: z.ZodType<CommandBody>][] = [
  ['/:run/cancel', 'Cancel', noteSchema],
  ['/:run/retry', 'Retry', noteSchema],
  ['/:run/suspend', 'Suspend', noteSchema],
  ['/:run/resume', 'Resume', noteSchema.extend({ budget: budgetSchema.optional() })],
  ['/:run/steps/:step/approve', 'Approve', noteSchema.extend({ wait: waitSchema })],
  ['/:run/steps/:step/reject', 'Reject', noteSchema.extend({ event: feedbackKind.optional(), wait: waitSchema })],
  ['/:run/steps/:step/answer', 'Answer', answerSchema],
  ['/:run/steps/:step/feedback', 'Feedback', feedbackSchema],
];

export function createRunRoutes(source: RunSource): Hono<ServerEnv> {
  const app = new Hono<ServerEnv>();
  const open = (c: Context): Promise<LiveRun> => source.open(c.req.param('run') ?? '');

  app.get('/', async (c) => c.json(await source.list()));
  app.get('/:run', async (c) => {
    const update = (await open(c)).update(c.req.query('since'));
    return c.json({ ...update, fault: source.getExecutionError?.(update.name) });
  });
  app.get('/:run/output', async (c) => c.json(await readRunOutput(await open(c))));
  app.get('/:run/patch', async (c) => c.json(await readPatch(await open(c))));
  app.get('/:run/decisions', async (c) => {
    const { reader } = await open(c);
    reader.requireLog();
    return c.json({ decisions: reader.listDecisions().map(toRunDecision) });
  });
  app.get('/:run/feedback', async (c) => c.json(getFeedback(await open(c))));
  const openBoth = (c: Context): Promise<BeforeAfter<LiveRun>> =>
    readBoth({ before: 'run', after: 'after' }, (field) => source.open(c.req.param(field) ?? ''));
  app.get('/:run/diff/:after', async (c) => c.json(await compareRuns(await openBoth(c))));
  app.get('/:run/diff/:after/steps/:step', async (c) =>
    c.json({ details: await compareStepInDetail(await openBoth(c), c.req.param('step')).catch(rethrowAsNotFound) }),
  );
  app.get('/:run/steps/:step', async (c) => c.json(getStepDetail(await open(c), c.req.param('step'))));
  app.get('/:run/steps/:step/prompt', async (c) => c.json(await readStepPrompt(await open(c), c.req.param('step'))));
  app.get('/:run/steps/:step/transcript', async (c) => {
    const from = c.req.query('from') ?? '0';
    if (!/^\d{1,9}$/.test(from))
      throw new HttpError(400, `from: "${from}" is not a number. Pass the "next" of a response.`);
    return c.json(await readTranscriptPage(await open(c), c.req.param('step'), Number(from)));
  });
  app.get('/:run/steps/:step/output', async (c) => {
    const run = await open(c);
    return c.json({ text: await run.reader.readOptionalText(requireStep(run, c.req.param('step')).output) });
  });
  app.get('/:run/steps/:step/patch', async (c) => c.json(await readPatch(await open(c), c.req.param('step'))));
  for (const [path, action, schema] of COMMAND_ROUTES) {
    app.post(path, async (c) => {
      const { startedAt, decisionCount, ...fields } = await parseRequestBody(c, schema);
      const command = { action, step: c.req.param('step'), ...fields, by: c.var.identity.user };
      const { reader } = await open(c);
      const stale = checkPreconditions(reader, command, { startedAt, decisionCount });
      const refusal = stale ?? (await source.send(reader.stored, command));
      if (refusal !== undefined) throw new HttpError(409, `Nothing was ${ACTION_PAST_TENSE[action]}: ${refusal}`);
      return c.json((await open(c)).header());
    });
  }
  return app;
}

/**
 * Returns why a command is stale: it was meant for an earlier run with the same name, or it has been applied since the
 * sender last looked, as from a second tab or after a lost response. For a command that names a wait, the engine checks
 * that instead.
 */
function checkPreconditions(reader: RunReader, command: CommandRequest, seen: Preconditions): string | undefined {
  const { startedAt, decisionCount } = seen;
  if (startedAt !== undefined && startedAt !== reader.view().startedAt)
    return `the run that this was meant for is gone, and "${reader.stored.name}" is a later one. Look at it first.`;
  if (decisionCount === undefined || command.wait !== undefined) return undefined;
  const same = reader.decisions
    .slice(decisionCount)
    .filter(({ action, step }) => action === command.action && step === command.step)
    .find(({ event, note }) => command.action !== 'Feedback' || (event === command.event && note === command.note));
  if (!same) return undefined;
  const by = same.by ? ` by ${same.by}` : '';
  return `it was already ${ACTION_PAST_TENSE[same.action]}${by} since you last looked. Look at the run again first.`;
}

function toRunDecision({ id, at, action, step, wait, by, note, budget, reason }: AppliedCommand): RunDecision {
  return { id, at, action, step, wait, by, note, budget, reason };
}

function getFeedback({ reader }: LiveRun): RunFeedback {
  reader.requireLog();
  const { debtEvents, accuracyEvents } = reader.run.tally;
  return { debt: [...debtEvents], accuracy: [...accuracyEvents], lesson: getRunLesson(reader) };
}

/** Reads the file changes so far, of the run or of step `id`. */
async function readPatch(run: LiveRun, id?: string): Promise<TextResponse> {
  const { reader } = run;
  reader.requireLog();
  const final = id === undefined ? reader.run.steps.get(PATCH_STEP)?.output : requireStep(run, id).changes;
  if (final || !reader.run.started?.workspace) return { text: await reader.readOptionalText(final) };
  try {
    return { text: (await buildPatch(reader, id)) || null };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    // Drop the name of the CLI flag from the message.
    throw new HttpError(409, error.message.replace(/^--patch: /, 'Nothing is shown: '));
  }
}

/** Without access to the log, a short output is still available from the Workflow's status. */
async function readRunOutput({ reader }: LiveRun): Promise<RunOutputResponse> {
  const text = getOutputFromStatus(reader);
  if (text !== null) return { text, step: null };
  reader.requireLog();
  const state = findOutputStep(reader.run);
  return { text: await reader.readOptionalText(state?.output), step: state?.step.spec.id ?? null };
}

function requireStep({ reader }: LiveRun, id: string): StepState {
  try {
    return reader.getStep(id);
  } catch (error) {
    return rethrowAsNotFound(error);
  }
}

function getStepDetail(run: LiveRun, id: string): StepResponse {
  const { step, item, live } = requireStep(run, id);
  const attempts = run.timeline.getAttempts(id, live?.number, run.reader.stoppedAt);
  return { spec: step.spec, work: step.work, item: item?.value, attempts };
}

async function readTranscriptPage(run: LiveRun, id: string, from: number): Promise<TranscriptPage> {
  requireStep(run, id);
  const all = run.timeline.getEvents(id);
  const page = all.slice(from, from + EVENTS_PER_PAGE);
  const lines: TranscriptLine[] = [];
  for (const { at, event } of page) {
    const attempt = ('attempt' in event && event.attempt) || undefined;
    lines.push(...(await readLogLines(event, run.reader)).map((line) => ({ at, attempt, ...line })));
  }
  return { lines, next: from + page.length, more: from + page.length < all.length };
}

async function readStepPrompt(run: LiveRun, id: string): Promise<StepPromptResponse> {
  const { prompt, expired } = (await readStoredPrompt(run, requireStep(run, id), 'latest')) ?? {};
  if (!prompt) return { loaded: expired?.loaded ?? [], expired: expired !== undefined };
  const { system, user, complexity, loaded } = prompt;
  const size = { chars: countCodePoints(system + user), tokens: estimateTokens(system + user) };
  return { prompt: { system, user, complexity, ...size }, loaded, expired: false };
}
