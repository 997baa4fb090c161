import { once } from 'node:events';
import { join } from 'node:path';
import { isPlanningStep } from '../../core/api/step-kinds.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import type { RunEvent } from '../../core/run/events.ts';
import type { Run } from '../../core/run/run.ts';
import { isWaitingForUser } from '../../core/run/summary.ts';
import type { WorkerIdentity } from '../../engine/decide/reports.ts';
import { expandFromCatalog } from '../../engine/derive/expand.ts';
import { openRun, type RunDriver, type RunObserver } from '../../engine/driver/driver.ts';
import { FencedError } from '../../engine/log/log.ts';
import { createCertificateAuthority, issueServerCertificate } from '../../engine/rpc/certificates.ts';
import { serveWorkers } from '../../engine/rpc/server.ts';
import type { Io } from '../io.ts';
import { resolveSecretsDir, whyShellIsNeeded, type LocalPermissions } from '../runs/local-permissions.ts';
import { formatRunCommand, withExecutionFlags } from '../runs/next-command.ts';
import type { CommandRequest } from '../runs/stored-run.ts';
import { signCommand } from './commands.ts';
import { ProcessLauncher } from './process-launcher.ts';
import type { LocalRun } from './runs.ts';
import { createLocalServiceLookup } from './services.ts';

/** The abort reason of an execution that ends without an error. */
const STOPPED = 'stopped';
const POLL_INTERVAL_MS = 250;
const SERVER_NAME = 'skillwave.local';

export interface LocalExecutionOptions extends LocalPermissions {
  /** The first event of a new run. */
  started?: RunEvent;
  /** Attaches a user interface. It is called once, before the run's log is opened. */
  attach?: (controls: ExecutionControls) => ExecutionFrontend;
}

/** Shows an executing run to a user, and asks them its questions. */
export interface ExecutionFrontend extends RunObserver {
  /** Asks the run's next question, if it can. While this returns true, a run that waits for a person keeps executing. */
  ask(run: Run): boolean;
  close(): Promise<void>;
}

/** What a frontend can do with the run. */
export interface ExecutionControls {
  /** Resolves to the reason if the command was refused. */
  send(request: CommandRequest): Promise<string | undefined>;
  /** Makes the runtime call `ask` again. */
  refresh(): void;
  /** Stops the execution with an error. */
  fail(error: unknown): void;
}

/**
 * Acts as the controller of one local run, until the run ends, another process takes it over, or it waits for a person
 * who can't be asked. Aborting `io.signal` cancels a run in progress, which `retry` can continue.
 */
export async function executeLocalRun(local: LocalRun, options: LocalExecutionOptions, io: Io): Promise<void> {
  const { started, allowShell = false } = options;
  const planOnly = await local.readPlanOnly();
  const env = { ...io.env, SKILLWAVE_CATALOG_DIR: local.catalogDir, SKILLWAVE_SECRETS_DIR: resolveSecretsDir(options) };
  const release = await local.acquire();
  const closing = new AbortController();
  const closed = once(closing.signal, 'abort');

  const fail = (error: unknown): void => closing.abort(error);
  const send: ExecutionControls['send'] = async (request) => (await opening).command(signCommand(request));
  const refresh = (): void => void opening.then((driver) => driver.read(onRunChange)).catch(fail);
  const frontend = options.attach?.({ send, refresh, fail });
  let latest: Run | undefined;
  const onRunChange = (run: Run): void => {
    latest = run;
    const isAsking = frontend?.ask(run);
    if (run.finished || (isWaitingForUser(run) && !isAsking)) closing.abort(STOPPED);
  };
  const observer: RunObserver = {
    committed(run, commit) {
      frontend?.committed(run, commit);
      onRunChange(run);
    },
    progressed: (step, activity) => frontend?.progressed?.(step, activity),
  };

  const authority = await createCertificateAuthority();
  const certificate = await issueServerCertificate(authority, SERVER_NAME);
  const server = await serveWorkers<WorkerIdentity>('127.0.0.1:0', certificate, {
    authenticate: (token) => Promise.resolve(launcher.identify(token)),
    authorize: async (caller) => ({ kind: 'allow', driver: await opening, caller }),
  });
  const launcher: ProcessLauncher = new ProcessLauncher({
    run: { namespace: '', name: local.name, uid: local.name },
    script: join(io.packageRoot, 'dist', 'worker.js'),
    env,
    whyRefused: (request) => (allowShell || !request.step ? undefined : whyShellIsNeeded([request.step], request)),
    controller: { address: `127.0.0.1:${server.port}`, serverName: SERVER_NAME, ca: authority.certificate },
  });
  const opening: Promise<RunDriver> = openRun({
    name: local.name,
    store: local.store,
    launcher,
    clock: systemClock,
    closing,
    observer,
    reruns: {
      catalogs: local.catalogs,
      past: ({ of }) => local.sibling(of),
      services: createLocalServiceLookup(io.env, closing.signal),
    },
    onRetry: fail,
    expand: async (source) =>
      planOnly && isPlanningStep(source.step) ? { steps: [], warnings: [] } : expandFromCatalog(source, local.catalogs),
  });

  try {
    const driver = await opening;
    if (started) await driver.begin(started);
    else await driver.read(onRunChange);
    pollCommands(local, driver, closing.signal).catch(fail);
    const cancel = (): void =>
      latest && isWaitingForUser(latest)
        ? closing.abort(STOPPED)
        : void driver.command(signCommand({ action: 'Cancel' })).catch(fail);
    if (io.signal.aborted) cancel();
    io.signal.addEventListener('abort', cancel, { signal: closing.signal });
  } catch (error) {
    fail(error);
  }

  await closed;
  const reason: unknown = closing.signal.reason;
  await frontend?.close();
  await launcher.stopAll();
  server.close();
  await release();
  if (reason === STOPPED || reason instanceof FencedError) return;
  const retry =
    latest?.started && formatRunCommand(withExecutionFlags({ stored: local, run: latest }, options), 'retry');
  if (!retry && started) await local.remove();
  const fix = retry ? `All that was committed is kept. Go on with: ${retry}` : 'Nothing was run.';
  throw new Error(`${getErrorMessage(reason)}\n${fix}`);
}

/** Polls for other processes' commands. They either add to the spool, or write to the log and remove the owner file. */
async function pollCommands(local: LocalRun, driver: RunDriver, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    // The log's fencing would detect this only at the next commit.
    if (!(await local.isOwnedByThisProcess())) throw new FencedError('another command took the run over');
    for (const command of await local.spool.read()) {
      await driver.command(command);
      await local.spool.remove(command);
    }
    await sleep(systemClock, POLL_INTERVAL_MS, signal);
  }
}
