import { count, truncate } from '../input/text.ts';
import type { Dependency } from '../run/assignment.ts';
import { outputHandOff } from './output-hand-off.ts';
import type { PromptInput, Task } from './input.ts';
import { isOn, PREVIOUS_CHARS, readNumber, SHOW_PREVIOUS } from './settings.ts';
import { countPoints, estimateTokens, fairShare } from './tokens.ts';

const MESSAGE_CHARS = 2000;

/**
 * The sections that show how the step's dependencies ended, and what they wrote. Where that has no room beside the
 * prompt's `otherTexts`, the longest outputs are passed as hand-offs.
 */
export function outputSections(
  input: PromptInput,
  task: Task,
  otherTexts: readonly string[],
  warnings: string[],
): { sections: string[]; handedOff: string[] } {
  const succeeded = input.dependencies.filter(({ phase }) => phase === undefined);
  const asked: string[] = [];
  const sections =
    task.work.dependencyOutputs === 'Previous'
      ? [
          ...previousSection({ ...input, dependencies: succeeded }, asked),
          ...input.dependencies.filter(({ phase }) => phase).map(sectionOf),
        ]
      : input.dependencies.map(sectionOf);
  const room = roomFor(input, task, otherTexts);
  if (room === Infinity || tokensOf(sections) <= room) {
    warnings.push(...asked);
    return { sections, handedOff: [] };
  }

  // The other half is for the pages that the model will read.
  const share = fairShare(
    succeeded.map(({ output }) => estimateTokens(output)),
    room / 2,
  );
  const handedOff: string[] = [];
  const fitted = input.dependencies.map((dependency) => {
    const { id, phase } = dependency;
    const whole = sectionOf(dependency);
    const short =
      phase || estimateTokens(dependency.output) <= share
        ? whole
        : outputHandOff(dependency, share, task.agent, input.filesOf?.(id) ?? []);
    if (short.length >= whole.length) return whole;
    handedOff.push(id);
    warnings.push(
      `the output of step "${id}" does not fit the context window of agent "${task.agent.id}", and is passed as a hand-off, with the whole text readable on demand.`,
    );
    return short;
  });
  return { sections: fitted, handedOff };
}

function sectionOf({ id, output, phase, message }: Dependency): string {
  if (phase === undefined) return `## Output of step "${id}"\n${output || '(empty)'}`;
  const why = message ? ` The reason:\n${truncate(message, MESSAGE_CHARS)}` : '';
  if (output) return `## Step "${id}" failed\n${why.trimStart()}\n\n### What it printed\n${output}`;
  return `## Step "${id}" ${phase === 'Failed' ? 'failed' : 'was skipped'}\nIt has no output.${why}`;
}

function tokensOf(texts: readonly string[]): number {
  return texts.reduce((sum, text) => sum + estimateTokens(text), 0);
}

/** The reply needs its part of the window, and a step with tools needs more, for its turns. */
function roomFor({ step: { spec } }: PromptInput, { agent }: Task, otherTexts: readonly string[]): number {
  const { contextWindow, maxOutputTokens = 0 } = agent;
  if (contextWindow === undefined) return Infinity;
  const hasTools = spec.tools.length + spec.mcpProviders.length + spec.skillsOnDemand.length > 0;
  const kept = hasTools ? contextWindow / 2 : Math.min(Math.max(maxOutputTokens, contextWindow / 4), contextWindow / 2);
  return Math.max(0, contextWindow - kept - tokensOf(otherTexts));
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
