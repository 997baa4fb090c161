import { Hono } from 'hono';
import type { Context } from 'hono';
import { z } from 'zod';
import { InputError } from '../../../core/input/problem.ts';
import { eventKinds } from '../../../core/learning/events.ts';
import type { Body, CommandAction } from '../../../core/run/entry.ts';
import { findOutputStep } from '../../../core/run/summary.ts';
import { PATCH_STEP } from '../../../core/workflow/step.ts';
import { readBoth } from '../../diff/both.ts';
import { compareOne, compareRuns } from '../../diff/compare.ts';
import type { Both } from '../../diff/comparison.ts';
import { lessonIn } from '../../runs/debt.ts';
import { wholeOutputInStatus } from '../../runs/json.ts';
import { patchOf } from '../../runs/patch.ts';
import { DONE } from '../../runs/runs.ts';
import type { Order } from '../../runs/runs.ts';
import type { Feedback, RunOutput, Text } from '../api.ts';
import { notFound, Refusal } from '../refusal.ts';
import { bodyOf } from '../request.ts';
import type { LiveRun } from './live-run.ts';
import { whyOutdated } from './outdated.ts';
import type { SeenRun } from './outdated.ts';
import type { RunSource } from './source.ts';
import { detailOf, promptOf, stateOf, transcriptOf } from './step.ts';

const common = z.strictObject({ startedAt: z.number().optional(), decisionCount: z.int().nonnegative().optional() });
const noted = common.extend({ note: z.string().optional() });
const budget = z.strictObject({ usd: z.number().positive().optional(), tokens: z.int().positive().optional() });
const event = z.enum(eventKinds);
const wait = z.int().positive().optional();
const answered = common
  .extend({ text: z.string(), event: event.optional(), wait })
  .transform(({ text, ...rest }) => ({ ...rest, note: text }));
const judged = noted.extend({ event, repeated: z.boolean().optional(), undo: z.boolean().optional() });

type OrderBody = Omit<Order, 'action' | 'step'> & SeenRun;

const ORDERS: [path: string, action: CommandAction, body: z.ZodType<OrderBody>][] = [
  ['/:run/cancel', 'Cancel', noted],
  ['/:run/retry', 'Retry', noted],
  ['/:run/suspend', 'Suspend', noted],
  ['/:run/resume', 'Resume', noted.extend({ budget: budget.optional() })],
  ['/:run/steps/:step/approve', 'Approve', noted.extend({ wait })],
  ['/:run/steps/:step/reject', 'Reject', noted.extend({ event: event.optional(), wait })],
  ['/:run/steps/:step/answer', 'Answer', answered],
  ['/:run/steps/:step/feedback', 'Feedback', judged],
];

export function runRoutes(source: RunSource): Hono {
  const app = new Hono();
  const open = (c: Context): Promise<LiveRun> => source.open(c.req.param('run') ?? '');

  app.get('/', async (c) => c.json(await source.list()));
  app.get('/:run', async (c) => {
    const update = (await open(c)).update(c.req.query('since'));
    return c.json({ ...update, fault: source.faultOf?.(update.name) });
  });
  app.get('/:run/output', async (c) => c.json(await runOutput(await open(c))));
  app.get('/:run/patch', async (c) => c.json(await changesSoFar(await open(c))));
  app.get('/:run/decisions', async (c) => {
    const run = await open(c);
    run.view.needLog();
    return c.json({ decisions: run.decisions() });
  });
  app.get('/:run/feedback', async (c) => c.json(feedbackOn(await open(c))));
  const both = (c: Context): Promise<Both<LiveRun>> =>
    readBoth({ before: 'run', after: 'after' }, (field) => source.open(c.req.param(field) ?? ''));
  app.get('/:run/diff/:after', async (c) => c.json(await compareRuns(await both(c))));
  app.get('/:run/diff/:after/steps/:step', async (c) =>
    c.json({ details: await compareOne(await both(c), c.req.param('step')).catch(notFound) }),
  );
  app.get('/:run/steps/:step', async (c) => c.json(detailOf(await open(c), c.req.param('step'))));
  app.get('/:run/steps/:step/prompt', async (c) => c.json(await promptOf(await open(c), c.req.param('step'))));
  app.get('/:run/steps/:step/transcript', async (c) => {
    const from = c.req.query('from') ?? '0';
    if (!/^\d{1,9}$/.test(from)) throw new Refusal(400, `from: "${from}" is no number. Give an answer's "next".`);
    return c.json(await transcriptOf(await open(c), c.req.param('step'), Number(from)));
  });
  app.get('/:run/steps/:step/output', async (c) => {
    const run = await open(c);
    return c.json(await textOf(run, stateOf(run, c.req.param('step')).output));
  });
  app.get('/:run/steps/:step/patch', async (c) => c.json(await changesSoFar(await open(c), c.req.param('step'))));
  for (const [path, action, schema] of ORDERS) {
    app.post(path, async (c) => {
      const { startedAt, decisionCount, ...fields } = await bodyOf(c, schema);
      const order = { action, step: c.req.param('step'), ...fields };
      const { view } = await open(c);
      const refusal = whyOutdated(view, order, { startedAt, decisionCount }) ?? (await source.give(view.stored, order));
      if (refusal !== undefined) throw new Refusal(409, `Nothing was ${DONE[action]}: ${refusal}`);
      return c.json((await open(c)).head());
    });
  }
  return app;
}

function feedbackOn({ view }: LiveRun): Feedback {
  view.needLog();
  const { debtEvents, accuracyEvents } = view.run.tally;
  return { debt: [...debtEvents], accuracy: [...accuracyEvents], lesson: lessonIn(view) };
}

async function textOf({ view }: LiveRun, body: Body | undefined): Promise<Text> {
  return { text: body ? await view.text(body) : null };
}

/** Those of the run or, with `id`, of that step. */
async function changesSoFar(run: LiveRun, id?: string): Promise<Text> {
  const { view } = run;
  view.needLog();
  const final = id === undefined ? view.run.steps.get(PATCH_STEP)?.output : stateOf(run, id).changes;
  if (final || !view.run.started?.workspace) return textOf(run, final);
  try {
    return { text: (await patchOf(view, id)) || null };
  } catch (error) {
    // The message without the name of the CLI's flag.
    throw error instanceof InputError
      ? new Refusal(409, error.message.replace(/^--patch: /, 'Nothing is shown: '))
      : error;
  }
}

/** Without the right to the log, a short output is still to be had from the status. */
async function runOutput(run: LiveRun): Promise<RunOutput> {
  const text = wholeOutputInStatus(run.view);
  if (text !== null) return { text, step: null };
  run.view.needLog();
  const state = findOutputStep(run.view.run);
  return { ...(await textOf(run, state?.output)), step: state?.step.spec.id ?? null };
}
