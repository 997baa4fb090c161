import { count, truncate } from '../input/text.ts';
import type { AgentWork } from '../workflow/step.ts';
import type { PromptInput } from './input.ts';
import { isOn, PREVIOUS_CHARS, readNumber, SHOW_PREVIOUS } from './settings.ts';
import { countPoints } from './tokens.ts';

/** The sections that show what the step's dependencies wrote. */
export function outputSections(input: PromptInput, work: AgentWork, warnings: string[]): string[] {
  if (work.dependencyOutputs === 'Previous') return previousSection(input, warnings);
  return input.dependencies.map(({ id, output }) => `## Output of step "${id}"\n${output || '(empty)'}`);
}

function previousSection({ dependencies, env }: PromptInput, warnings: string[]): string[] {
  const written = dependencies.filter(({ output }) => output.trim() !== '');
  if (written.length === 0) return [];
  if (!isOn(SHOW_PREVIOUS, env, warnings)) {
    warnings.push(...written.map(({ id }) => `the output of step "${id}" is left out, as ${SHOW_PREVIOUS} is off.`));
    return [];
  }
  const cap = readNumber(PREVIOUS_CHARS, env, warnings);
  const blocks = written.map(({ id, output }) => {
    const whole = output.trim();
    const shown = truncate(whole, cap);
    if (shown !== whole) {
      const sizes = `from ${count(countPoints(whole), 'character')} to ${count(cap, 'character')}`;
      warnings.push(`the output of step "${id}" is cut ${sizes} by ${PREVIOUS_CHARS.name}.`);
    }
    return dependencies.length > 1 ? `### ${id}\n\n${shown}` : shown;
  });
  return [`## Previous step output (for continuity)\n${blocks.join('\n\n')}`];
}
