import type { WorkflowOptions } from '../../client/overrides.ts';
import { sharedFlags } from '../input/flags.ts';
import {
  exitCode,
  printDiagnostics,
  printJson,
  type ExitCode,
  type OutputOptions,
  type Terminal,
} from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

export const convertCommand = {
  usage: 'convert <file>',
  summary: 'print a workflow of any format as a Workflow manifest',
  flags: () => [sharedFlags.workflow(), sharedFlags.output()],
  action: convert,
} satisfies CommandDefinition;

/**
 * Prints a workflow file of any format as a Workflow manifest. Ids and inputs are not checked, since the target cluster
 * may provide them.
 */
async function convert(file: string, options: WorkflowOptions & OutputOptions, terminal: Terminal): Promise<ExitCode> {
  const { readWorkflowFile, warnAboutSchedule } = await import('../input/workflow.ts');
  const { checkGraph } = await import('../../core/api/graph.ts');
  const { printManifest } = await import('../../core/parse/yaml.ts');
  const { definition, manifest } = warnAboutSchedule(
    await readWorkflowFile(file, options),
    'is left out, as a Workflow is one run',
  );
  checkGraph(definition.spec, definition.locate);
  printDiagnostics(terminal, definition.warnings);
  if (options.output === 'json') printJson(terminal, manifest);
  else terminal.stdout.write(printManifest(manifest));
  return exitCode.success;
}
