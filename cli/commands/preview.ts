// The commands that read a workflow file and run nothing: `validate`, `render` and `convert`.
import { Option } from 'commander';
import type { CatalogOptions } from '../../client/local/catalog.ts';
import type { WorkflowOptions } from '../../client/overrides.ts';
import { sanitizeText } from '../../client/text.ts';
import type { Step } from '../../core/api/step.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { didYouMean, formatCount } from '../../core/text.ts';
import { sharedFlags } from '../input/flags.ts';
import {
  exitCode,
  printDiagnostics,
  printJson,
  printText,
  printWarnings,
  type ExitCode,
  type OutputOptions,
  type Terminal,
} from '../output/terminal.ts';
import type { CommandDefinition } from './command.ts';

export const validateCommand = {
  usage: 'validate <file>',
  summary: 'check a workflow, without an API key or a cluster',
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
  const { name } = definition;
  const { steps } = preview;
  // These are only warnings, because the workers may have variables that this shell lacks.
  const gated = findGatedEntries(preview, terminal.env).map(
    ({ noun, id, lacks }) =>
      `the ${noun} "${id}" is gated off here, as it lacks ${lacks}. Set that where the steps run.`,
  );
  const warnings = [...preview.warnings, ...gated];

  if (options.output === 'json') {
    printJson(terminal, { name, steps: steps.map(({ spec, wave }) => ({ id: spec.id, wave })), warnings });
    return exitCode.success;
  }
  printWarnings(terminal, warnings);
  const waves = formatCount(new Set(steps.map(({ wave }) => wave)).size, 'wave');
  const size = definition.spec.goal ? 'a goal to plan' : `${formatCount(steps.length, 'step')} in ${waves}`;
  terminal.stdout.write(`${name} is valid: ${size}.\n`);
  return exitCode.success;
}

export const renderCommand = {
  usage: 'render <file>',
  summary: "show each step's StepSpec and exact prompt",
  flags: () => [
    sharedFlags.workflow(),
    new Option('--step <id>', 'show only this step'),
    sharedFlags.catalog(),
    sharedFlags.output(),
  ],
  action: render,
} satisfies CommandDefinition;

interface RenderOptions extends WorkflowOptions, CatalogOptions, OutputOptions {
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
    printText(terminal, steps.map(formatRenderedStep).join('\n'));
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

export const convertCommand = {
  usage: 'convert <file>',
  summary: 'print a workflow of any format as a Workflow manifest',
  flags: () => [sharedFlags.workflow(), sharedFlags.output()],
  action: convert,
} satisfies CommandDefinition;

/** Does not check ids and inputs, since the target cluster may provide them. */
async function convert(file: string, options: WorkflowOptions & OutputOptions, terminal: Terminal): Promise<ExitCode> {
  const { readWorkflowFile, warnAboutSchedule } = await import('../input/workflow.ts');
  const { checkGraph } = await import('../../core/api/graph.ts');
  const { printManifest } = await import('../../core/parse/yaml.ts');
  const workflow = await readWorkflowFile(file, options);
  const { definition, manifest } = warnAboutSchedule(workflow, 'is left out, as a Workflow is one run');
  checkGraph(definition.spec, definition.locate);
  printDiagnostics(terminal, definition.warnings);
  if (options.output === 'json') printJson(terminal, manifest);
  else terminal.stdout.write(printManifest(manifest));
  return exitCode.success;
}
