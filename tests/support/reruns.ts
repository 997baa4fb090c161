import { forecast } from '../../cli/rerun/forecast.ts';
import type { Brief } from '../../controller/driver/brief.ts';
import type { Driver } from '../../controller/driver/driver.ts';
import { expansionOf, openPinned, openRun, startedEntry } from '../../controller/driver/open.ts';
import type { PinnedCatalogs } from '../../controller/driver/open.ts';
import type { Report } from '../../controller/engine/decision.ts';
import type { Order } from '../../controller/launcher/launcher.ts';
import { PastRun } from '../../controller/rerun/past.ts';
import { LogReader } from '../../controller/store/reader.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { skillUse } from '../../core/catalog/fingerprint.ts';
import { systemClock } from '../../core/clock.ts';
import { composePrompt } from '../../core/prompt/compose.ts';
import { defineRerun, outlinePast, rerunOf } from '../../core/rerun/definition.ts';
import type { Assignment } from '../../core/run/assignment.ts';
import type { Command, Entry } from '../../core/run/entry.ts';
import { fold } from '../../core/run/fold.ts';
import { waitsForPerson } from '../../core/run/summary.ts';
import { materialize } from '../../core/workflow/materialize.ts';
import { memoryStore } from './memory-store.ts';
import { define, manifestText } from './workflow.ts';

/** What a step's worker comes to. `reads` are the skills that its model loads, which takes a second turn. */
export interface Outcome {
  output?: string;
  changes?: string;
  reads?: string[];
  concern?: { reason: string; message: string };
  services?: Record<string, string>;
  /** A text is what a failed script printed. */
  fails?: boolean | string;
}

export type Work = (step: { id: string; prompt: string; assignment: Assignment }) => Outcome | undefined;

interface Carrying {
  first?: Entry;
  command?: Omit<Command, 'id'>;
  /** Asked after each commit. The controller then dies, and another takes over. */
  crashes?: () => boolean;
}

const CRASH = 'crash';
const { signal } = new AbortController();

/** Runs and reruns in one process: the real driver, engine and prompts, with workers that answer at once. */
export function desk(work: Work = () => undefined) {
  const kept = new Map<string, { store: ReturnType<typeof memoryStore>; catalogs: PinnedCatalogs }>();
  const placeOf = (name: string) => kept.get(name) ?? emptyPlace();
  const read = async (name: string) => fold(await new LogReader(placeOf(name).store, signal).readOn());

  /** Gives the run once it has ended or waits, and the prompt of each step that a worker was given. */
  async function carry(name: string, { first, command, crashes }: Carrying = {}) {
    const prompts = new Map<string, string>();
    const orders: Order[] = [];
    const { store, catalogs } = placeOf(name);
    for (let reason: unknown = CRASH; reason === CRASH;) {
      const closing = new AbortController();
      const closed = new Promise((resolve) => closing.signal.addEventListener('abort', resolve));
      const launch = async (order: Order) => {
        orders.push(order);
        const catalog = await catalogs.open(order.pin, order.pin.parts);
        serve(await opening, order, (assignment) => reportsOf(assignment, catalog, work, prompts));
      };
      const opening = openRun({
        name,
        store,
        command: command && { id: `command-${store.records.length}`, ...command },
        launcher: { launch: (order) => void launch(order).catch(() => {}), need() {}, stop() {} },
        clock: systemClock,
        closing,
        reruns: { catalogs, past: ({ of }) => placeOf(of) },
        expand: (source) => expansionOf(source, catalogs),
        onFault: (error) => closing.abort(error),
        observer: {
          committed(run) {
            if (run.finished || waitsForPerson(run)) closing.abort('over');
            else if (crashes?.()) closing.abort(CRASH);
          },
        },
      });
      opening.then((driver) => (driver.isEmpty && first ? driver.begin(first) : undefined)).catch(() => {});
      await closed;
      reason = closing.signal.reason;
      if (reason instanceof Error) throw reason;
    }
    const run = await read(name);
    return { name, run, prompts, orders, worked: [...prompts.keys()].sort() };
  }

  /** Makes a run's first entry, as `run` and the controller do. */
  async function draft(spec: object, catalog: Catalog) {
    const name = `run-${kept.size + 1}`;
    const own = define(manifestText(spec)).definition;
    const of = own.spec.rerun?.of;
    const past = of === undefined ? undefined : outlinePast(of, await read(of));
    const definition = past ? defineRerun(own, past) : own;
    const materialized = materialize(definition, catalog, 'default');
    const { snapshot } = materialized;
    const entry = { ...startedEntry(definition, materialized), rerun: past && rerunOf(definition, materialized, past) };
    kept.set(name, emptyPlace());
    await placeOf(name).catalogs.write(snapshot);
    const foresee = async () => forecast({ entry, snapshot }, await PastRun.open(placeOf(of!), signal));
    return { foresee, start: (options: Carrying = {}) => carry(name, { ...options, first: entry }) };
  }

  return {
    draft,
    carry,
    run: async (spec: object, catalog: Catalog) => (await draft(spec, catalog)).start(),
    storeOf: (name: string) => placeOf(name).store,
    remove: (name: string) => void kept.set(name, emptyPlace()),
  };
}

function emptyPlace() {
  const held = new Map<string, Uint8Array>();
  const catalogs: PinnedCatalogs = {
    open: async (pin, parts) => openPinned(pin, new Map(parts.map((part) => [part, held.get(part)]))),
    write: async ({ parts }) => parts.forEach((bytes, part) => held.set(part, bytes)),
  };
  return { store: memoryStore(), catalogs };
}

type Content = Report<string>['content'];

/** A worker dies with its controller. */
function serve(driver: Driver, order: Order, reportsOn: (assignment: Assignment) => Content[]) {
  if (order.instance) return order.sighted({ state: 'lost', cause: { reason: 'Evicted', message: 'it is gone' } });
  const assign = async ({ assignment }: Brief) => {
    const { step, attempt } = assignment;
    for (const [index, content] of reportsOn(assignment).entries()) {
      line.report({ step: step.spec.id, attempt, sequence: index + 1, warnings: [], content });
    }
  };
  const ignored = { acknowledge() {}, revoke() {}, suspend() {}, dismiss() {}, drop() {} };
  const withoutBlobs = { takesBlobs: false, async sendChunk() {}, requestBlob() {} };
  const line = driver.connect(
    { worker: order.worker, instance: `pod-${order.worker}`, assign, ...ignored, ...withoutBlobs },
    [],
  );
}

function reportsOf(assignment: Assignment, catalog: Catalog, work: Work, prompts: Map<string, string>): Content[] {
  const { spec, work: task } = assignment.step;
  const prompt = task.kind === 'agent' ? composePrompt({ ...assignment, catalog, env: {} }).prompt : undefined;
  const text = prompt ? prompt.system + prompt.user : '';
  prompts.set(spec.id, text);
  const { output = 'ok', reads = [], fails, ...rest } = work({ id: spec.id, prompt: text, assignment }) ?? {};
  const printed = typeof fails === 'string' ? fails : undefined;
  if (fails)
    return [{ kind: 'failure', failure: { reason: 'Broken', message: 'it broke', retryable: false, output: printed } }];
  const usage = { model: 'm', inputTokens: 10, outputTokens: 5, usd: 0.25 };
  const turn: Content = { kind: 'checkpoint', text: '{"messages":[]}', usage };
  const opening: Content = { kind: 'checkpoint', text: JSON.stringify({ prompt, messages: [] }) };
  const skills = skillUse([...spec.skills, ...reads].map((id) => catalog.skills.get(id)!));
  const turns = spec.agent === undefined ? [] : [opening, turn, ...reads.map(() => turn)];
  return [...turns, { kind: 'result', text: output, skills, ...rest }];
}
