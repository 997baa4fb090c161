import { checkGraph } from '../../core/api/graph.ts';
import { printManifest } from '../../core/parse/yaml.ts';
import { readWorkflowFile, warnAboutSchedule, type WorkflowOptions } from '../input/workflow.ts';
import {
  exitCode,
  printJson,
  printProblems,
  type ExitCode,
  type OutputOptions,
  type Terminal,
} from '../output/terminal.ts';

/**
 * Prints a workflow file of any format as a Workflow manifest. Ids and inputs are not checked, since the target cluster
 * may provide them.
 */
export async function convert(
  file: string,
  options: WorkflowOptions & OutputOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const { definition, manifest } = warnAboutSchedule(
    await readWorkflowFile(file, options),
    'is left out, as a Workflow is one run',
  );
  checkGraph(definition.spec, definition.locate);
  printProblems(terminal, definition.warnings);
  if (options.output === 'json') printJson(terminal, manifest);
  else terminal.stdout.write(printManifest(manifest));
  return exitCode.success;
}
