import { loadLocalCatalog, type CatalogOptions } from '../../client/local/catalog.ts';
import { sanitizeText } from '../../client/text.ts';
import { getOutputChecks } from '../../core/api/step-kinds.ts';
import type { Step } from '../../core/api/step.ts';
import { openCatalogSnapshot } from '../../core/catalog/pack/read.ts';
import { InputError } from '../../core/parse/diagnostics.ts';
import { printManifest } from '../../core/parse/yaml.ts';
import { estimateTokens } from '../../core/prompt/tokens.ts';
import type { LoadedSkillText, Prompt } from '../../core/run/transcript.ts';
import { didYouMean, formatCount } from '../../core/text.ts';
import { expandWorkflow } from '../../core/workflow/expand.ts';
import { listAuthoredSteps, previewStep, type StepPreview } from '../../core/workflow/preview.ts';
import { readWorkflowFile, toCheckableDefinition, type WorkflowOptions } from '../input/workflow.ts';
import { formatTable } from '../output/table.ts';
import {
  exitCode,
  printJson,
  printText,
  printWarnings,
  type ExitCode,
  type OutputOptions,
  type Terminal,
} from '../output/terminal.ts';

export interface RenderOptions extends WorkflowOptions, CatalogOptions, OutputOptions {
  /** The id of the only step to show. */
  step?: string;
}

type RenderedStep = Pick<Step, 'spec' | 'wave' | 'dependsOn' | 'scope' | 'toolContainer' | 'profile'> &
  Pick<Step, 'approval' | 'maxFailedItems' | 'onFailure'> & { when?: string; forEach?: string } & StepPreview & {
    id: string;
    verify?: string;
    outputSchema?: Record<string, unknown>;
  };

/** Shows each step's StepSpec, its prompt, and which skills the prompt loads and why. It calls no model. */
export async function render(file: string, options: RenderOptions, terminal: Terminal): Promise<ExitCode> {
  const definition = toCheckableDefinition(await readWorkflowFile(file, options));
  const run = expandWorkflow(definition, loadLocalCatalog(options, terminal));
  const { snapshot, inputs } = run;
  const { steps, warnings } = listAuthoredSteps(run);
  // Read from the snapshot, as a worker does. It has the workflow's own agents, and only the skills that the run pins.
  const catalog = openCatalogSnapshot(snapshot.pin.digest, (name) => snapshot.parts.get(name));
  const rendered = selectSteps(steps, options.step).map((step): RenderedStep => {
    const { spec, wave, dependsOn, scope, toolContainer, profile, approval, maxFailedItems, onFailure } = step;
    const { verify, outputSchema } = getOutputChecks(step);
    return {
      id: spec.id,
      wave,
      dependsOn,
      spec,
      when: step.when?.source,
      approval,
      forEach: step.forEach?.source,
      maxFailedItems,
      onFailure,
      scope,
      toolContainer,
      profile,
      verify,
      outputSchema,
      ...previewStep(step, { catalog, inputs, env: terminal.env }),
    };
  });

  if (options.output === 'json')
    printJson(terminal, { name: definition.name, policy: run.policy, warnings, steps: rendered });
  else {
    const ofSteps = rendered.flatMap((step) => step.warnings.map((warning) => `step "${step.id}": ${warning}`));
    printWarnings(terminal, [...warnings, ...ofSteps]);
    for (const [index, step] of rendered.entries()) printText(terminal, `${index > 0 ? '\n' : ''}${formatStep(step)}`);
  }
  const errors = rendered.flatMap((step) => ('error' in step ? [step.error] : []));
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

function formatStep(step: RenderedStep): string {
  const after = step.dependsOn.length > 0 ? `, after ${step.dependsOn.join(', ')}` : '';
  const sections = [
    `══ Step ${step.id} (wave ${step.wave}${after})\n`,
    section('StepSpec', printManifest(step.spec)),
    ...controlFlowSections(step),
    ...settingSections(step),
    ...workSections(step),
    ...(step.verify === undefined ? [] : [section('Verify', `${step.verify.trimEnd()}\n`)]),
  ];
  return sections.join('\n');
}

/** Listed in the order of evaluation. */
function controlFlowSections({ when, approval, forEach, maxFailedItems, onFailure }: RenderedStep): string[] {
  const gates = Object.entries({ when, approval, forEach, maxFailedItems, onFailure }).filter(([, value]) => value);
  return gates.length > 0 ? [section('Control flow', printManifest(Object.fromEntries(gates)))] : [];
}

function settingSections({ scope, toolContainer, profile }: RenderedStep): string[] {
  const settings = { ...(scope && { scope }), ...(toolContainer && { toolContainer }), ...(profile && { profile }) };
  return Object.keys(settings).length > 0 ? [section('Runs with', printManifest(settings))] : [];
}

function workSections(step: RenderedStep): string[] {
  if ('prompt' in step) return promptSections(step.prompt);
  if ('approvalAlone' in step) return [section('No prompt', 'It waits for a person, and starts no worker.\n')];
  if ('error' in step) return [section('No prompt', `${step.error}\n`)];
  const schema = step.outputSchema ? [section('Output schema', printManifest(step.outputSchema))] : [];
  return [section('Script', `${step.script.trimEnd()}\n`), ...schema];
}

function promptSections({ system, user, complexity, loaded }: Prompt): string[] {
  const text = (name: string, prompt: string): string =>
    section(`${name} prompt (about ${formatCount(estimateTokens(prompt), 'token')})`, prompt && `${prompt}\n`);
  return [
    section(complexity ? `Loaded for a ${complexity} task` : 'Loaded', formatLoaded(loaded)),
    text('System', system),
    text('User', user),
  ];
}

function formatLoaded(loaded: readonly LoadedSkillText[]): string {
  if (loaded.length === 0) return 'No skill.\n';
  return formatTable(
    ['SKILL', 'PART', 'STATE', 'CHARACTERS', 'WHY'],
    loaded.map(({ skill, path, state, chars, why }) => {
      const part = path ?? (state === 'listed' ? 'description' : 'body');
      return [skill, part, state, chars.toLocaleString('en-US'), why];
    }),
  );
}

function section(title: string, body: string): string {
  return `── ${title}\n${body}`;
}
