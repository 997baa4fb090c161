import { join } from 'node:path';
import type { Driver, Observer } from '../../controller/driver/driver.ts';
import { expansionOf, openRun } from '../../controller/driver/open.ts';
import type { Caller } from '../../controller/engine/decision.ts';
import { ProcessLauncher } from '../../controller/launcher/processes.ts';
import { createAuthority, issue } from '../../controller/rpc/certificates.ts';
import { serveWorkers } from '../../controller/rpc/server.ts';
import { FencedError } from '../../controller/store/log.ts';
import { sleep, systemClock } from '../../core/clock.ts';
import { messageOf } from '../../core/input/problem.ts';
import type { Entry } from '../../core/run/entry.ts';
import type { Run } from '../../core/run/run.ts';
import { waitsForPerson } from '../../core/run/summary.ts';
import { plannedWorkflow } from '../../core/workflow/expand.ts';
import { printManifest } from '../../core/workflow/print.ts';
import { Asker } from '../people/asker.ts';
import { prompterOf } from '../people/prompt.ts';
import { showProgress } from '../progress/progress.ts';
import { localServices } from '../rerun/services.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { signed } from './local-send.ts';
import { whyShellIsNeeded } from './allow-shell.ts';
import type { LocalRun } from './local.ts';
import { secretsDirOf } from './machine.ts';
import type { MachineOptions } from './machine.ts';
import { carried, hint } from './next.ts';
import { reportEnd } from './report.ts';
import { shownOf } from './shown.ts';
import { RunView } from './view.ts';

const OVER = 'over';
const LOOK_EVERY_MS = 250;
const SERVER_NAME = 'skillwave.local';

export interface CarryOptions extends MachineOptions {
  /** The first entry of a new run. */
  first?: Entry;
}

/** Carries the run, and says how it has ended. */
export async function carryToEnd(
  local: LocalRun,
  options: CarryOptions & OutputOptions,
  terminal: Terminal,
): Promise<ExitStatus> {
  await carry(local, options, terminal);
  const planned = await local.onlyPlanned();
  const render = planned && ((plan: string) => printManifest(plannedWorkflow(planned.name, planned.spec, plan)));
  // Read even after Ctrl-C.
  return reportEnd(await RunView.of(local, new AbortController().signal), options, terminal, render);
}

/**
 * Is the controller of one run on this machine, until the run ends, another command takes it over, or it waits for
 * a person who can't be asked. Ctrl-C cancels a run that is at work, which `retry` undoes.
 */
async function carry(local: LocalRun, options: CarryOptions, terminal: Terminal): Promise<void> {
  const { first, allowShell = false } = options;
  const planOnly = await local.onlyPlanned();
  const env = {
    ...terminal.env,
    SKILLWAVE_CATALOG_DIR: local.catalogDir,
    SKILLWAVE_SECRETS_DIR: secretsDirOf(options),
  };
  const disown = await local.own();
  const closing = new AbortController();
  const closed = new Promise<unknown>((resolve) =>
    closing.signal.addEventListener('abort', () => resolve(closing.signal.reason)),
  );
  const progress = showProgress(local.name, terminal);
  const fail = (error: unknown): void => closing.abort(error);
  const asker =
    terminal.keyboard &&
    new Asker({
      prompter: prompterOf(terminal.keyboard(), terminal.stderr, progress),
      give: async (order) => (await opening).command(signed(order)),
      done: (fault) => (fault ? fail(fault) : void opening.then((driver) => driver.read(notice)).catch(fail)),
    });
  let latest: Run | undefined;
  const notice = (run: Run): void => {
    latest = run;
    asker?.notice(run);
    if (run.finished || (waitsForPerson(run) && !asker?.isAsking)) closing.abort(OVER);
  };
  const observer: Observer = {
    committed(run) {
      progress.update(() => shownOf(run));
      notice(run);
    },
    progressed: (step, activity) => progress.activity(step, activity),
  };

  const authority = await createAuthority();
  const server = await serveWorkers<Caller>('127.0.0.1:0', await issue(authority, SERVER_NAME), {
    identify: (token) => Promise.resolve(launcher.identify(token)),
    route: async (caller) => ({ kind: 'enter', driver: await opening, caller }),
  });
  const launcher: ProcessLauncher = new ProcessLauncher({
    run: { namespace: '', name: local.name, uid: local.name },
    script: join(terminal.packageRoot, 'dist', 'worker.js'),
    env,
    whyRefused: (order) => (allowShell || !order.step ? undefined : whyShellIsNeeded([order.step], order)),
    controller: { address: `127.0.0.1:${server.port}`, serverName: SERVER_NAME, ca: authority.certificate },
  });
  const opening: Promise<Driver> = openRun({
    name: local.name,
    store: local.store,
    launcher,
    clock: systemClock,
    closing,
    observer,
    reruns: {
      catalogs: local.catalogs,
      past: ({ of }) => local.sibling(of),
      services: localServices(terminal.env, closing.signal),
    },
    onFault: (error) => closing.abort(error),
    expand: async (source) =>
      planOnly && source.step.work.kind === 'plan' ? { steps: [], warnings: [] } : expansionOf(source, local.catalogs),
  });

  try {
    const driver = await opening;
    if (first) await driver.begin(first);
    else await driver.read(notice);
    lookOut(local, driver, closing.signal).catch(fail);
    const cancel = (): void =>
      latest && waitsForPerson(latest)
        ? closing.abort(OVER)
        : void driver.command(signed({ action: 'Cancel' })).catch(fail);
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
  await disown();
  if (reason === OVER || reason instanceof FencedError) return;
  const onward = latest?.started && hint(carried({ stored: local, run: latest }, options), 'retry');
  if (!onward && first) await local.remove();
  const mend = onward ? `All that was committed is kept. Go on with: ${onward}` : 'Nothing was run.';
  throw new Error(`${messageOf(reason)}\n${mend}`);
}

/** Takes in what other commands do: they post to the mailbox, or write to the log and take the owner's file. */
async function lookOut(local: LocalRun, driver: Driver, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    // The fence would tell of it only at the next commit.
    if (!(await local.isOwnedHere())) throw new FencedError('another command took the run over');
    for (const command of await local.mailbox.read()) {
      await driver.command(command);
      await local.mailbox.remove(command);
    }
    await sleep(systemClock, LOOK_EVERY_MS, signal);
  }
}
