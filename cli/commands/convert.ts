import { checkGraph } from '../../core/workflow/graph.ts';
import { printManifest } from '../../core/workflow/print.ts';
import { exit, printJson, printProblems } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { readWorkflowFile, withoutSchedule } from '../workflow-file.ts';
import type { WorkflowOptions } from '../workflow-file.ts';

/** Prints the Workflow manifest of a file in any format. Ids and inputs are left for where it runs, which may have them. */
export async function convert(
  file: string,
  options: WorkflowOptions & OutputOptions,
  terminal: Terminal,
): Promise<ExitStatus> {
  const { definition, manifest } = withoutSchedule(
    await readWorkflowFile(file, options),
    'is left out, as a Workflow is one run',
  );
  checkGraph(definition.spec, definition.placeOf);
  printProblems(terminal, definition.warnings);
  if (options.output === 'json') printJson(terminal, manifest);
  else terminal.stdout.write(printManifest(manifest));
  return exit.success;
}
