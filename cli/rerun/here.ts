import { existsSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { PastRun } from '../../controller/rerun/past.ts';
import { InputError } from '../../core/input/problem.ts';
import { isAtWork, outlinePast, rerunOf } from '../../core/rerun/definition.ts';
import type { Found } from '../../core/rerun/definition.ts';
import type { EntryOf } from '../../core/run/entry.ts';
import type { Definition } from '../../core/workflow/definition.ts';
import { hasWork } from '../../core/workflow/manifest.ts';
import type { CatalogOptions } from '../catalog-options.ts';
import { carryToEnd } from '../runs/carry.ts';
import { isCopyOf, LocalRuns } from '../runs/local.ts';
import type { LocalRun } from '../runs/local.ts';
import { stepGraph } from '../runs/allow-shell.ts';
import { checkAllowed, checkSecretsGiven, secretsDirOf } from '../runs/machine.ts';
import type { MachineOptions } from '../runs/machine.ts';
import { onOwnCopy, prepare } from '../runs/prepare.ts';
import type { PrepareOptions } from '../runs/prepare.ts';
import { RunView } from '../runs/view.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { definedOn } from './choice.ts';
import { confirm } from './confirm.ts';
import { forecast, mayRun } from './forecast.ts';
import type { Forecast } from './forecast.ts';
import { printForecast, sumUp } from './print.ts';
import { stillAtWork } from './refusals.ts';
import { localServices } from './services.ts';

export interface HereOptions extends PrepareOptions, MachineOptions, OutputOptions {
  planOnly?: boolean;
  dryRun?: boolean;
  /** Whether to ask before the run starts. Otherwise a step that needs it waits for approval, as in a cluster. */
  asksFirst?: boolean;
}

/** Runs a Workflow that has `spec.rerun` on this machine. */
export async function rerunHere(own: Definition, options: HereOptions, terminal: Terminal): Promise<ExitStatus> {
  const { of = '', candidate } = own.spec.rerun ?? {};
  if (candidate !== undefined) {
    throw InputError.at('spec.rerun.candidate', "names a cluster's catalog. Remove it, and give --catalog DIR.");
  }
  secretsDirOf(options);
  const runs = new LocalRuns(terminal);
  const old = await runs.find(of);
  const { run } = await RunView.of(old, terminal.signal);
  if (isAtWork(run) && (await old.owner()) !== undefined) throw stillAtWork(old);
  const local = await runs.create(own.name);
  let first: EntryOf<'Started'> | undefined;
  try {
    const { entry, foreseen } = await draft(local, { ...outlinePast(old.name, run), old }, own, options, terminal);
    if (options.dryRun) return printForecast(foreseen, options, terminal);
    first = await cleared(entry, foreseen, options, terminal);
  } finally {
    if (!first) await local.remove();
  }
  const planOnly = hasWork(own.spec) ? options.planOnly : await old.onlyPlanned();
  if (planOnly) await local.planOnly({ name: own.name, spec: first.spec });
  return carryToEnd(local, { ...options, first }, terminal);
}

async function draft(
  local: LocalRun,
  past: Found & { old: LocalRun },
  own: Definition,
  options: HereOptions,
  terminal: Terminal,
): Promise<{ entry: EntryOf<'Started'>; foreseen: Forecast }> {
  const { old } = past;
  const written = definedOn(own, past);
  const definition = options.workspace === undefined ? await withOwnCopy(written, old, local) : written;
  const { entry, materialized } = await prepare(local, definition, await withPastFolders(options, old), terminal);
  const started = { ...entry, rerun: rerunOf(definition, materialized, past) };
  const opened = await PastRun.open(old, terminal.signal);
  const services = localServices(terminal.env, terminal.signal);
  return {
    entry: started,
    foreseen: await forecast({ entry: started, snapshot: materialized.snapshot }, opened, services),
  };
}

/** The first entry, once this machine and a person allow all that may run. */
async function cleared(
  entry: EntryOf<'Started'>,
  foreseen: Forecast,
  options: HereOptions,
  terminal: Terminal,
): Promise<EntryOf<'Started'>> {
  const steps = foreseen.steps.filter(mayRun).map(({ step }) => step);
  const all = foreseen.steps.map(({ step }) => step);
  checkAllowed(steps, stepGraph(all, entry.workspace), options);
  checkSecretsGiven(steps, options);
  terminal.stderr.write(sumUp(foreseen));
  if (!entry.rerun || entry.rerun.confirmed || !options.asksFirst) return entry;
  return { ...entry, rerun: { ...entry.rerun, confirmed: await confirm(foreseen, terminal) } };
}

/** Each flag that is given takes the place of the past run's. */
async function withPastFolders(options: HereOptions, old: LocalRun): Promise<HereOptions> {
  const kept = Object.entries(await old.catalogFolders()).filter(([flag]) => !options[flag as keyof CatalogOptions]);
  const gone = kept.flatMap(([, paths]) => paths).find((path) => !existsSync(path));
  if (gone === undefined) return { ...options, ...Object.fromEntries(kept) };
  throw InputError.at(gone, `${old.name} read its catalog here, and it is gone. Give today's with --catalog DIR.`);
}

/** The past run's copy of a folder goes when that run is deleted. */
async function withOwnCopy(definition: Definition, old: LocalRun, local: LocalRun): Promise<Definition> {
  const { url, ref } = definition.spec.workspace?.git ?? {};
  if (!isCopyOf(old.name, url)) return definition;
  await cp(old.workspaceDir, local.workspaceDir, { recursive: true });
  return onOwnCopy(definition, local, ref);
}
