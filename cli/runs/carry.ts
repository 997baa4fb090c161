import { join } from 'node:path';
import type { Driver, Observer } from '../../controller/driver/driver.ts';
import { expansionOf, openRun } from '../../controller/driver/open.ts';
import type { Caller } from '../../controller/engine/decision.ts';
import { ProcessLauncher } from '../../controller/launcher/processes.ts';
import { createAuthority, issue } from '../../controller/rpc/certificates.ts';
import { serveWorkers } from '../../controller/rpc/server.ts';
import { FencedError } from '../../controller/store/log.ts';
import { systemClock } from '../../core/clock.ts';
import { messageOf } from '../../core/input/problem.ts';
import type { Entry } from '../../core/run/entry.ts';
import { summarize, waitsForPerson } from '../../core/run/summary.ts';
import { plannedWorkflow } from '../../core/workflow/expand.ts';
import { printManifest } from '../../core/workflow/print.ts';
import { showProgress } from '../progress/progress.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { signed } from './local-send.ts';
import type { LocalRun } from './local.ts';
import { secretsDirOf } from './machine.ts';
import type { MachineOptions } from './machine.ts';
import { reportEnd } from './report.ts';
import { RunView } from './view.ts';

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
 * Is the controller of one run on this machine, until the run ends or another command takes it over.
 * Ctrl-C cancels the run, which `retry` undoes.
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
  const observer: Observer = {
    committed(run) {
      progress.update(() => summarize(run));
      if (run.finished || waitsForPerson(run)) closing.abort('finished');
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
    allowShell,
    controller: { address: `127.0.0.1:${server.port}`, serverName: SERVER_NAME, ca: authority.certificate },
  });
  const opening: Promise<Driver> = openRun({
    name: local.name,
    store: local.store,
    launcher,
    clock: systemClock,
    closing,
    observer,
    onFault: (error) => closing.abort(error),
    expand: async (source) =>
      planOnly && source.step.work.kind === 'plan' ? { steps: [], warnings: [] } : expansionOf(source, local.catalogs),
  });

  // `cancel --local` writes to the log itself. The fence tells of that at the next commit, and this tells sooner.
  const lookout = setInterval(() => {
    void local
      .isOwnedHere()
      .then((owned) => owned || closing.abort(new FencedError('another command took the run over')));
    void local.mailbox
      .read()
      .then(async (commands) => {
        for (const command of commands) await (await opening).command(command);
      })
      .catch((error: unknown) => closing.abort(error));
  }, 250);
  try {
    const driver = await opening;
    if (first) await driver.begin(first);
    const cancel = (): void => void driver.command(signed({ action: 'Cancel' })).catch(() => {});
    if (terminal.signal.aborted) cancel();
    terminal.signal.addEventListener('abort', cancel, { signal: closing.signal });
  } catch (error) {
    closing.abort(error);
  }
  const reason = await closed;
  clearInterval(lookout);
  progress.close();
  await launcher.stopAll();
  server.close();
  await disown();
  if (reason === 'finished' || reason instanceof FencedError) return;
  throw new Error(
    `${messageOf(reason)}\nAll that was committed is kept. Go on with: skillwave retry ${local.name} --local`,
  );
}
