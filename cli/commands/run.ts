import { startedEntry } from '../../controller/driver/open.ts';

import { InputError } from '../../core/input/problem.ts';
import { plannedWorkflow } from '../../core/workflow/expand.ts';
import { materialize } from '../../core/workflow/materialize.ts';
import { printManifest } from '../../core/workflow/print.ts';
import { localCatalog } from '../catalog-options.ts';
import type { CatalogOptions } from '../catalog-options.ts';
import { carry } from '../runs/carry.ts';
import { LocalRuns } from '../runs/local.ts';
import { reportEnd } from '../runs/report.ts';
import { RunView } from '../runs/view.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { chosenWorkflow } from '../workflow-choice.ts';
import type { ChoiceOptions } from '../workflow-choice.ts';

export interface RunOptions extends ChoiceOptions, CatalogOptions, OutputOptions {
  planOnly?: boolean;
}

/** Runs a workflow on this machine, with the cluster's engine and worker. */
export async function run(file: string | undefined, options: RunOptions, terminal: Terminal): Promise<ExitStatus> {
  const { definition } = await chosenWorkflow(file, options);
  const { planOnly } = options;
  if (planOnly && definition.spec.goal === undefined) {
    throw InputError.at('--plan-only', 'needs a goal to plan: --goal TEXT, or a Workflow with spec.goal.');
  }
  const materialized = materialize(definition, localCatalog(options, terminal));

  const local = await new LocalRuns(terminal).create(definition.name);
  await local.catalogs.write(materialized.snapshot);
  await carry(local, { planOnly, first: startedEntry(definition, materialized) }, terminal);

  const asWorkflow = (plan: string): string => printManifest(plannedWorkflow(definition.name, definition.spec, plan));
  return reportEnd(
    await RunView.of(local, new AbortController().signal),
    options,
    terminal,
    planOnly ? asWorkflow : undefined,
  );
}
