import { count, truncate } from '../input/text.ts';
import { MiB } from '../limits.ts';
import type { Dependency } from '../run/assignment.ts';
import { outputHandOff } from './output-hand-off.ts';
import type { PromptInput, Task } from './input.ts';
import { isOn, PREVIOUS_CHARS, readNumber, SHOW_PREVIOUS } from './settings.ts';
import { countPoints, estimateTokens, fairShare } from './tokens.ts';

const MESSAGE_CHARS = 2000;

/** No model takes more text than this, so past it the outputs are handed off even where no window is known. */
const MOST_CHARS = 16 * MiB;
const ASSUMED_WINDOW = 128_000;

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
  const isPrevious = task.work.dependencyOutputs === 'Previous';
  const tooLong = !isPrevious && succeeded.reduce((sum, { output }) => sum + output.length, 0) > MOST_CHARS;
  const room = roomFor(input, task, otherTexts, tooLong ? ASSUMED_WINDOW : undefined);
  if (!tooLong) {
    const sections = isPrevious
      ? [
          ...previousSection({ ...input, dependencies: succeeded }, asked),
          ...input.dependencies.filter(({ phase }) => phase).map(sectionOf),
        ]
      : input.dependencies.map(sectionOf);
    if (room === Infinity || tokensOf(sections) <= room) {
      warnings.push(...asked);
      return { sections, handedOff: [] };
    }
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
  const heading = `## Step "${id}" ${phase === 'Failed' ? 'failed' : 'was skipped'}`;
  const why = message ? `The reason:\n${truncate(message, MESSAGE_CHARS)}` : '';
  if (output) return `${heading}\n${why}\n\n### What it printed\n${output}`;
  return `${heading}\nIt has no output.${why && ` ${why}`}`;
}

function tokensOf(texts: readonly string[]): number {
  return texts.reduce((sum, text) => sum + estimateTokens(text), 0);
}

/** The reply needs its part of the window, and a step with tools needs more, for its turns. */
function roomFor(
  { step: { spec } }: PromptInput,
  { agent }: Task,
  otherTexts: readonly string[],
  assumed?: number,
): number {
  const { contextWindow = assumed, maxOutputTokens = 0 } = agent;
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
    // A slice would keep the whole output in memory.
    const shown = structuredClone(truncate(whole, cap));
    if (shown !== whole) {
      const sizes = `from ${count(countPoints(whole), 'character')} to ${count(cap, 'character')}`;
      warnings.push(`the output of step "${id}" is cut ${sizes} by ${PREVIOUS_CHARS.name}.`);
    }
    return dependencies.length > 1 ? `### ${id}\n\n${shown}` : shown;
  });
  return [`## Previous step output (for continuity)\n${blocks.join('\n\n')}`];
}
