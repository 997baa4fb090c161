import type { CatalogOptions } from '../../client/local/catalog.ts';
import type { WorkflowOptions } from '../../client/overrides.ts';
import { formatCount } from '../../core/text.ts';
import { sharedFlags } from '../input/flags.ts';
import {
  exitCode,
  printJson,
  printWarnings,
  type ExitCode,
  type OutputOptions,
  type Terminal,
} from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

export const validateCommand = {
  usage: 'validate <file>',
  summary: 'check a workflow, with no key and no cluster',
  flags: () => [sharedFlags.workflow(), sharedFlags.catalog(), sharedFlags.output()],
  action: validate,
} satisfies CommandDefinition;

type ValidateOptions = WorkflowOptions & CatalogOptions & OutputOptions;

/** Performs every check that a run performs before its first step. It needs no key and calls no model. */
async function validate(file: string, options: ValidateOptions, terminal: Terminal): Promise<ExitCode> {
  const { readWorkflowFile, toCheckableDefinition } = await import('../input/workflow.ts');
  const { loadLocalCatalog } = await import('../../client/local/catalog.ts');
  const { findGatedEntries, previewWorkflow } = await import('../../client/local/preview.ts');
  const definition = toCheckableDefinition(await readWorkflowFile(file, options));
  const preview = previewWorkflow(definition, loadLocalCatalog(options, terminal));
  const { steps } = preview;
  // These are only warnings, because the workers may have variables that this shell lacks.
  const gated = findGatedEntries(preview, terminal.env).map(
    ({ noun, id, lacks }) =>
      `the ${noun} "${id}" is gated off here, as it lacks ${lacks}. Set that where the steps run.`,
  );
  const warnings = [...preview.warnings, ...gated];

  if (options.output === 'json') {
    printJson(terminal, {
      name: definition.name,
      steps: steps.map(({ spec, wave }) => ({ id: spec.id, wave })),
      warnings,
    });
    return exitCode.success;
  }
  printWarnings(terminal, warnings);
  const waves = new Set(steps.map(({ wave }) => wave)).size;
  const size = definition.spec.goal
    ? 'a goal to plan'
    : `${formatCount(steps.length, 'step')} in ${formatCount(waves, 'wave')}`;
  terminal.stdout.write(`${definition.name} is valid: ${size}.\n`);
  return exitCode.success;
}
