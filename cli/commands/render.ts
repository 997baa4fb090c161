import { Option } from 'commander';
import type { CatalogOptions } from '../../client/local/catalog.ts';
import type { WorkflowOptions } from '../../client/overrides.ts';
import { sanitizeText } from '../../client/text.ts';
import type { Step } from '../../core/api/step.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { didYouMean } from '../../core/text.ts';
import { sharedFlags } from '../input/flags.ts';
import {
  exitCode,
  printJson,
  printText,
  printWarnings,
  type ExitCode,
  type OutputOptions,
  type Terminal,
} from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

export const renderCommand = {
  usage: 'render <file>',
  summary: "show each step's StepSpec and exact prompt",
  flags: () => [
    sharedFlags.workflow(),
    new Option('--step <id>', 'show this step alone'),
    sharedFlags.catalog(),
    sharedFlags.output(),
  ],
  action: render,
} satisfies CommandDefinition;

interface RenderOptions extends WorkflowOptions, CatalogOptions, OutputOptions {
  /** The id of the only step to show. */
  step?: string;
}

/** Shows each step's StepSpec, its prompt, and which skills the prompt loads and why. It calls no model. */
async function render(file: string, options: RenderOptions, terminal: Terminal): Promise<ExitCode> {
  const { readWorkflowFile, toCheckableDefinition } = await import('../input/workflow.ts');
  const { loadLocalCatalog } = await import('../../client/local/catalog.ts');
  const { previewWorkflow, renderStep } = await import('../../client/local/preview.ts');
  const { formatRenderedStep } = await import('../output/render.ts');
  const definition = toCheckableDefinition(await readWorkflowFile(file, options));
  const preview = previewWorkflow(definition, loadLocalCatalog(options, terminal));
  const { policy, warnings } = preview;
  const steps = selectSteps(preview.steps, options.step).map((step) => renderStep(step, preview, terminal.env));

  if (options.output === 'json') {
    printJson(terminal, { name: definition.name, policy, warnings, steps });
  } else {
    const stepWarnings = steps.flatMap((step) => step.warnings.map((warning) => `step "${step.id}": ${warning}`));
    printWarnings(terminal, [...warnings, ...stepWarnings]);
    for (const [index, step] of steps.entries())
      printText(terminal, `${index > 0 ? '\n' : ''}${formatRenderedStep(step)}`);
  }
  const errors = steps.flatMap((step) => ('error' in step ? [step.error] : []));
  for (const error of errors) terminal.stderr.write(`error: ${sanitizeText(error)}\n`);
  return errors.length > 0 ? exitCode.badInput : exitCode.success;
}

function selectSteps(steps: Step[], id: string | undefined): Step[] {
  const picked = steps.filter(({ spec }) => id === undefined || spec.id === id);
  if (id === undefined || picked.length > 0) return picked;
  const ids = steps.map(({ spec }) => spec.id);
  const fix = didYouMean(id, ids) || ' Leave --step out to see them all.';
  throw InputError.at('--step', `the workflow has no step "${id}".${fix}`);
}
