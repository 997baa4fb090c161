import { join } from 'node:path';
import { createPrompter } from '../../cli/interactive/prompter.ts';
import { QuestionQueue } from '../../cli/interactive/questions.ts';
import { showProgress } from '../../cli/output/progress.ts';
import { printRunResult } from '../../cli/output/run-result.ts';
import type { ExitCode, OutputOptions, Terminal } from '../../cli/output/terminal.ts';
import { isPlanningStep } from '../../core/api/step-kinds.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import { printManifest } from '../../core/parse/yaml.ts';
import type { RunEvent } from '../../core/run/events.ts';
import type { Run } from '../../core/run/run.ts';
import { isWaitingForUser } from '../../core/run/summary.ts';
import { planToWorkflow } from '../../core/workflow/expand.ts';
import type { WorkerIdentity } from '../../engine/decide/reports.ts';
import { expandFromCatalog } from '../../engine/derive/expand.ts';
import { openRun, type RunDriver, type RunObserver } from '../../engine/driver/driver.ts';
import { FencedError } from '../../engine/log/log.ts';
import { createCertificateAuthority, issueServerCertificate } from '../../engine/rpc/certificates.ts';
import { serveWorkers } from '../../engine/rpc/server.ts';
import { resolveSecretsDir, whyShellIsNeeded, type LocalPermissions } from '../runs/local-permissions.ts';
import { formatRunCommand, withExecutionFlags } from '../runs/next-command.ts';
import { buildRunView, RunReader } from '../runs/reader.ts';
import { signCommand } from './commands.ts';
import { ProcessLauncher } from './process-launcher.ts';
import type { LocalRun } from './runs.ts';
import { createLocalServiceLookup } from './services.ts';

const STOPPED = 'over';
const POLL_INTERVAL_MS = 250;
const SERVER_NAME = 'skillwave.local';

export interface LocalExecutionOptions extends LocalPermissions {
  /** The first event of a new run. */
  first?: RunEvent;
}

/** Executes a local run with progress and prompts, then prints its result. */
export async function executeInForeground(
  local: LocalRun,
  options: LocalExecutionOptions & OutputOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  await executeLocalRun(local, options, terminal);
  const planned = await local.readPlanOnly();
  const render = planned && ((plan: string) => printManifest(planToWorkflow(planned.name, planned.spec, plan)));
  // Use a new signal, so that the result is read even after Ctrl-C.
  return printRunResult(await RunReader.open(local, new AbortController().signal), options, terminal, render);
}

/**
 * Acts as the controller of one local run, until the run ends, another process takes it over, or it waits for a person
 * who can't be asked. Aborting `io.signal` cancels a run in progress, which `retry` can continue.
 */
async function executeLocalRun(local: LocalRun, options: LocalExecutionOptions, terminal: Terminal): Promise<void> {
  const { first, allowShell = false } = options;
  const planOnly = await local.readPlanOnly();
  const env = {
    ...terminal.env,
    SKILLWAVE_CATALOG_DIR: local.catalogDir,
    SKILLWAVE_SECRETS_DIR: resolveSecretsDir(options),
  };
  const release = await local.acquire();
  const closing = new AbortController();
  const closed = new Promise<unknown>((resolve) =>
    closing.signal.addEventListener('abort', () => resolve(closing.signal.reason)),
  );
  const progress = showProgress(local.name, terminal);
  const fail = (error: unknown): void => closing.abort(error);
  const asker =
    terminal.keyboard &&
    new QuestionQueue({
      prompter: createPrompter(terminal.keyboard(), terminal.stderr, progress),
      send: async (order) => (await opening).command(signCommand(order)),
      onDone: (fault) => (fault ? fail(fault) : void opening.then((driver) => driver.read(notice)).catch(fail)),
    });
  let latest: Run | undefined;
  const notice = (run: Run): void => {
    latest = run;
    asker?.update(run);
    if (run.finished || (isWaitingForUser(run) && !asker?.isAsking)) closing.abort(STOPPED);
  };
  const observer: RunObserver = {
    committed(run) {
      progress.update(() => buildRunView(run));
      notice(run);
    },
    progressed: (step, activity) => progress.activity(step, activity),
  };

  const authority = await createCertificateAuthority();
  const server = await serveWorkers<WorkerIdentity>(
    '127.0.0.1:0',
    await issueServerCertificate(authority, SERVER_NAME),
    {
      authenticate: (token) => Promise.resolve(launcher.identify(token)),
      authorize: async (caller) => ({ kind: 'allow', driver: await opening, caller }),
    },
  );
  const launcher: ProcessLauncher = new ProcessLauncher({
    run: { namespace: '', name: local.name, uid: local.name },
    script: join(terminal.packageRoot, 'dist', 'worker.js'),
    env,
    whyRefused: (order) => (allowShell || !order.step ? undefined : whyShellIsNeeded([order.step], order)),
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
      services: createLocalServiceLookup(terminal.env, closing.signal),
    },
    onRetry: (error) => closing.abort(error),
    expand: async (source) =>
      planOnly && isPlanningStep(source.step) ? { steps: [], warnings: [] } : expandFromCatalog(source, local.catalogs),
  });

  try {
    const driver = await opening;
    if (first) await driver.begin(first);
    else await driver.read(notice);
    pollCommands(local, driver, closing.signal).catch(fail);
    const cancel = (): void =>
      latest && isWaitingForUser(latest)
        ? closing.abort(STOPPED)
        : void driver.command(signCommand({ action: 'Cancel' })).catch(fail);
    if (terminal.signal.aborted) cancel();
    terminal.signal.addEventListener('abort', cancel, { signal: closing.signal });
  } catch (error) {
    closing.abort(error);
  }
  const reason = await closed;
  await asker?.close();
  progress.close();
  await launcher.stopAll();
  server.close();
  await release();
  if (reason === STOPPED || reason instanceof FencedError) return;
  const onward =
    latest?.started && formatRunCommand(withExecutionFlags({ stored: local, run: latest }, options), 'retry');
  if (!onward && first) await local.remove();
  const fix = onward ? `All that was committed is kept. Go on with: ${onward}` : 'Nothing was run.';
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
