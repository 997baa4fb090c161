import { forecastRerun } from '../../client/rerun/forecast.ts';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { buildSkillUse } from '../../core/catalog/fingerprint.ts';
import { systemClock } from '../../core/clock.ts';
import { composePrompt } from '../../core/prompt/compose.ts';
import type { Assignment, PreparedAssignment } from '../../core/run/assignment.ts';
import type { Command, RunEvent } from '../../core/run/events.ts';
import { replay } from '../../core/run/replay.ts';
import { isWaitingForUser } from '../../core/run/summary.ts';
import type { WorkerReport } from '../../engine/decide/reports.ts';
import { expandFromCatalog } from '../../engine/derive/expand.ts';
import { openRun, type RunDriver } from '../../engine/driver/driver.ts';
import { prepareRun } from '../../engine/driver/prepare.ts';
import type { LaunchRequest } from '../../engine/launcher.ts';
import { LogReader } from '../../engine/log/log.ts';
import { PastRun } from '../../engine/reuse/past-run.ts';
import { defineRerun, outlinePastRun } from '../../engine/reuse/rerun.ts';
import { openPinnedCatalog, type PinnedCatalogs } from '../../engine/store.ts';
import type { BlobChunk } from '../../proto/generated/skillwave/v1/worker.ts';
import { BlobDownloads } from '../../proto/transport.ts';
import { loadAssignment } from '../../worker/session/assignment.ts';
import { memoryStore } from './memory-store.ts';
import { define, manifestText } from './workflow.ts';

/** The result of a step's worker. `reads` lists the skills that its model loads, each of which takes another turn. */
export interface Outcome {
  output?: string;
  changes?: string;
  reads?: string[];
  concern?: { reason: string; message: string };
  services?: Record<string, string>;
  /** A string is the failed script's output. */
  fails?: boolean | string;
}

export type Work = (step: { id: string; prompt: string; assignment: Assignment }) => Outcome | undefined;

interface ExecuteOptions {
  first?: RunEvent;
  command?: Omit<Command, 'id'>;
  /** Called after each commit. If it returns true, the controller crashes and another takes over. */
  crashes?: () => boolean;
}

const CRASH = 'crash';
const { signal } = new AbortController();

/** Runs and reruns in one process: the real driver, engine and prompts, with workers that answer at once. */
export function createRerunHarness(work: Work = () => undefined) {
  const kept = new Map<string, { store: ReturnType<typeof memoryStore>; catalogs: PinnedCatalogs }>();
  const getStorage = (name: string) => kept.get(name) ?? createStorage();
  const read = async (name: string) => replay(await new LogReader(getStorage(name).store, signal).readNew());

  /**
   * Executes the run until it finishes or waits. Returns it with the prompt of each step that a worker was assigned.
   */
  async function execute(name: string, { first, command, crashes }: ExecuteOptions = {}) {
    const prompts = new Map<string, string>();
    const launchRequests: LaunchRequest[] = [];
    const { store, catalogs } = getStorage(name);
    for (let reason: unknown = CRASH; reason === CRASH;) {
      const closing = new AbortController();
      const closed = new Promise((resolve) => closing.signal.addEventListener('abort', resolve));
      const launch = async (order: LaunchRequest) => {
        launchRequests.push(order);
        const catalog = await catalogs.open(order.pin, order.pin.parts);
        serve(await opening, order, (assignment) => buildReports(assignment, catalog, work, prompts));
      };
      const opening = openRun({
        name,
        store,
        command: command && { id: `command-${store.records.length}`, ...command },
        launcher: { launch: (order) => void launch(order).catch(() => {}), markNeeded() {}, stop() {} },
        clock: systemClock,
        closing,
        reruns: { catalogs, past: ({ of }) => getStorage(of) },
        expand: (source) => expandFromCatalog(source, catalogs),
        onRetry: (error) => closing.abort(error),
        observer: {
          committed(run) {
            if (run.finished || isWaitingForUser(run)) closing.abort('over');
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
    return { name, run, prompts, launchRequests, worked: [...prompts.keys()].sort() };
  }

  /** Prepares a run's first event, as the CLI and the controller do. */
  async function draft(spec: object, catalog: Catalog) {
    const name = `run-${kept.size + 1}`;
    const own = define(manifestText(spec)).definition;
    const of = own.spec.rerun?.of;
    const past = of === undefined ? undefined : outlinePastRun(of, await read(of));
    const definition = past ? defineRerun(own, past) : own;
    const prepared = prepareRun(definition, catalog, { catalogName: 'default', past });
    const { started: entry, snapshot } = prepared;
    kept.set(name, createStorage());
    await getStorage(name).catalogs.write(snapshot);
    const predict = async () => forecastRerun(prepared, await PastRun.open(getStorage(of!), signal));
    return { predict, start: (options: ExecuteOptions = {}) => execute(name, { ...options, first: entry }) };
  }

  return {
    draft,
    execute,
    run: async (spec: object, catalog: Catalog) => (await draft(spec, catalog)).start(),
    getStore: (name: string) => getStorage(name).store,
    remove: (name: string) => void kept.set(name, createStorage()),
  };
}

function createStorage() {
  const held = new Map<string, Uint8Array>();
  const catalogs: PinnedCatalogs = {
    open: async (pin, parts) => openPinnedCatalog(pin, new Map(parts.map((part) => [part, held.get(part)]))),
    write: async ({ parts }) => parts.forEach((bytes, part) => held.set(part, bytes)),
  };
  return { store: memoryStore(), catalogs };
}

type Content = WorkerReport<string>['content'];

/** A worker dies with its controller. */
function serve(driver: RunDriver, order: LaunchRequest, reportsOn: (assignment: Assignment) => Content[]) {
  if (order.instance) return order.onStatus({ state: 'lost', cause: { reason: 'Evicted', message: 'it is gone' } });
  const downloads = new BlobDownloads((name) => line.blobRequested(name), new AbortController().signal);
  const work = (assignment: Assignment) => {
    const { step, attempt } = assignment;
    for (const [index, content] of reportsOn(assignment).entries()) {
      line.report({ step: step.spec.id, attempt, sequence: index + 1, warnings: [], content });
    }
  };
  const ignored = { acknowledge() {}, revoke() {}, suspend() {}, dismiss() {}, disconnect() {} };
  const assign = async (prepared: PreparedAssignment) =>
    void loadAssignment(prepared, (name, maxBytes) => downloads.fetch(name, maxBytes)).then(work);
  const blobs = { sendChunk: async (chunk: BlobChunk) => downloads.receive(chunk), requestBlob() {} };
  const line = driver.connect(
    { worker: order.worker, instance: `pod-${order.worker}`, assign, ...ignored, ...blobs },
    [],
  );
}

function buildReports(assignment: Assignment, catalog: Catalog, work: Work, prompts: Map<string, string>): Content[] {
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
  const skills = buildSkillUse([...spec.skills, ...reads].map((id) => catalog.skills.get(id)!));
  const turns = spec.agent === undefined ? [] : [opening, turn, ...reads.map(() => turn)];
  return [...turns, { kind: 'result', text: output, skills, ...rest }];
}
