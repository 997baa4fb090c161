// The text output of `skillwave render`.
import type { RenderedStep } from '../../client/local/preview.ts';
import { printManifest } from '../../core/parse/yaml.ts';
import { estimateTokens } from '../../core/prompt/tokens.ts';
import type { LoadedSkillText, Prompt } from '../../core/run/transcript.ts';
import { formatCount } from '../../core/text.ts';
import { formatTable } from './table.ts';

export function formatRenderedStep(step: RenderedStep): string {
  const { when, approval, forEach, maxFailedItems, onFailure, scope, toolContainer, profile } = step;
  const after = step.dependsOn.length > 0 ? `, after ${step.dependsOn.join(', ')}` : '';
  const sections = [
    `══ Step ${step.id} (wave ${step.wave}${after})\n`,
    section('StepSpec', printManifest(step.spec)),
    // Listed in the order of evaluation.
    ...fieldSection('Control flow', { when, approval, forEach, maxFailedItems, onFailure }),
    ...fieldSection('Runs with', { scope, toolContainer, profile }),
    ...workSections(step),
    ...(step.verify === undefined ? [] : [section('Verify', `${step.verify.trimEnd()}\n`)]),
  ];
  return sections.join('\n');
}

/** A section with the fields that are set, or none. */
function fieldSection(title: string, fields: object): string[] {
  const given = Object.entries(fields).filter(([, value]) => value);
  return given.length > 0 ? [section(title, printManifest(Object.fromEntries(given)))] : [];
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
  const title = complexity ? `Loaded for a ${complexity} task` : 'Loaded';
  return [section(title, formatLoaded(loaded)), text('System', system), text('User', user)];
}

function formatLoaded(loaded: readonly LoadedSkillText[]): string {
  if (loaded.length === 0) return 'No skill.\n';
  const rows = loaded.map(({ skill, path, state, chars, why }) => {
    const part = path ?? (state === 'listed' ? 'description' : 'body');
    return [skill, part, state, chars.toLocaleString('en-US'), why];
  });
  return formatTable(['SKILL', 'PART', 'STATE', 'CHARACTERS', 'WHY'], rows);
}

function section(title: string, body: string): string {
  return `── ${title}\n${body}`;
}
