// The text output of `skillwave render`.
import type { RenderedStep } from '../../client/local/preview.ts';
import { printManifest } from '../../core/parse/yaml.ts';
import { estimateTokens } from '../../core/prompt/tokens.ts';
import type { LoadedSkillText, Prompt } from '../../core/run/transcript.ts';
import { formatCount } from '../../core/text.ts';
import { formatTable } from './table.ts';

export function formatRenderedStep(step: RenderedStep): string {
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
  const fields = Object.entries({ when, approval, forEach, maxFailedItems, onFailure }).filter(([, value]) => value);
  return fields.length > 0 ? [section('Control flow', printManifest(Object.fromEntries(fields)))] : [];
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
