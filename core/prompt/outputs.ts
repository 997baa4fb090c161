import type { Agent } from '../catalog/agent.ts';
import { sumBy } from '../collections.ts';
import { MiB } from '../limits.ts';
import { isRecord } from '../parse/json.ts';
import type { DependencyOutput } from '../run/assignment.ts';
import { formatCount, truncate } from '../text.ts';
import { PREVIOUS_CHARS, readBooleanSetting, readNumberSetting, SHOW_PREVIOUS } from './budget.ts';
import type { AgentTask, PromptInput } from './input.ts';
import { computeFairShare, countCodePoints, estimateTokens, takeHeadTokens, takeTailTokens } from './tokens.ts';

const MESSAGE_CHARS = 2000;

/** No model accepts more text than this, so larger outputs are handed off even if the context window is unknown. */
const MAX_OUTPUT_CHARS = 16 * MiB;
const ASSUMED_WINDOW = 128_000;

/** Formats the dependencies' results. If they don't fit beside `otherTexts`, the longest become hand-offs. */
export function formatOutputSections(
  input: PromptInput,
  task: AgentTask,
  otherTexts: readonly string[],
  warnings: string[],
): { sections: string[]; omittedOutputs: string[] } {
  const succeeded = input.dependencies.filter(({ phase }) => phase === undefined);
  const pendingWarnings: string[] = [];
  const isPrevious = task.work.dependencyOutputs === 'Previous';
  const tooLong = !isPrevious && sumBy(succeeded, ({ output }) => output.length) > MAX_OUTPUT_CHARS;
  const { contextWindow = tooLong ? ASSUMED_WINDOW : undefined } = task.agent;
  const budget = computeOutputBudget(input, { ...task.agent, contextWindow }, otherTexts);
  if (!tooLong) {
    const sections = isPrevious
      ? [
          ...formatPreviousOutputs({ ...input, dependencies: succeeded }, pendingWarnings),
          ...input.dependencies.filter(({ phase }) => phase).map(formatDependency),
        ]
      : input.dependencies.map(formatDependency);
    if (budget === Infinity || sumBy(sections, estimateTokens) <= budget) {
      warnings.push(...pendingWarnings);
      return { sections, omittedOutputs: [] };
    }
  }

  // Leave half of the budget for the pages that the model will read with `read_output`.
  const costs = succeeded.map(({ output }) => estimateTokens(output));
  const share = computeFairShare(costs, budget / 2);
  const omittedOutputs: string[] = [];
  const fitted = input.dependencies.map((dependency) => {
    const { id, phase } = dependency;
    const whole = formatDependency(dependency);
    if (phase || estimateTokens(dependency.output) <= share) return whole;
    const short = formatHandOff(dependency, share, task.agent, input.listChangedFiles?.(id) ?? []);
    if (short.length >= whole.length) return whole;
    omittedOutputs.push(id);
    warnings.push(
      `the output of step "${id}" does not fit the context window of agent "${task.agent.id}", and is passed as a hand-off, with the whole text readable on demand.`,
    );
    return short;
  });
  return { sections: fitted, omittedOutputs };
}

function formatDependency({ id, output, phase, message }: DependencyOutput): string {
  if (phase === undefined) return `## Output of step "${id}"\n${output || '(empty)'}`;
  const heading = `## Step "${id}" ${phase === 'Failed' ? 'failed' : 'was skipped'}`;
  const why = message ? `The reason:\n${truncate(message, MESSAGE_CHARS)}` : '';
  if (output) return `${heading}\n${why}\n\n### What it printed\n${output}`;
  return `${heading}\nIt has no output.${why && ` ${why}`}`;
}

/** Reserves part of the context window for the reply, and more for the later turns of a step with tools. */
function computeOutputBudget({ step: { spec } }: PromptInput, agent: Agent, otherTexts: readonly string[]): number {
  const { contextWindow, maxOutputTokens = 0 } = agent;
  if (contextWindow === undefined) return Infinity;
  const hasTools = spec.tools.length + spec.mcpProviders.length + spec.skillsOnDemand.length > 0;
  const kept = hasTools ? contextWindow / 2 : Math.min(Math.max(maxOutputTokens, contextWindow / 4), contextWindow / 2);
  return Math.max(0, contextWindow - kept - sumBy(otherTexts, estimateTokens));
}

function formatPreviousOutputs({ dependencies, env }: PromptInput, warnings: string[]): string[] {
  const written = dependencies.filter(({ output }) => output.trim() !== '');
  if (written.length === 0) return [];
  if (!readBooleanSetting(SHOW_PREVIOUS, env, warnings)) {
    warnings.push(...written.map(({ id }) => `the output of step "${id}" is left out, as ${SHOW_PREVIOUS} is off.`));
    return [];
  }
  const cap = readNumberSetting(PREVIOUS_CHARS, env, warnings);
  const blocks = written.map(({ id, output }) => {
    const whole = output.trim();
    // Copy the text, because a slice would keep the whole output in memory.
    const shown = structuredClone(truncate(whole, cap));
    if (shown !== whole) {
      const sizes = `from ${formatCount(countCodePoints(whole), 'character')} to ${formatCount(cap, 'character')}`;
      warnings.push(`the output of step "${id}" is cut ${sizes} by ${PREVIOUS_CHARS.name}.`);
    }
    return dependencies.length > 1 ? `### ${id}\n\n${shown}` : shown;
  });
  return [`## Previous step output (for continuity)\n${blocks.join('\n\n')}`];
}

/** The approximate size of a hand-off's heading and labels. */
const HAND_OFF_OVERHEAD_TOKENS = 80;

/**
 * Summarizes an output that does not fit, in about `tokens` tokens: its size, the changed files, an outline, and its
 * start and end. No model is involved, so the hand-off is free and is the same on every attempt.
 */
function formatHandOff({ id, output, json }: DependencyOutput, tokens: number, reader: Agent, files: string[]): string {
  const budget = Math.max(0, tokens - HAND_OFF_OVERHEAD_TOKENS);
  const where =
    reader.type === 'command'
      ? 'is under "steps" in the JSON file $SKILLWAVE_CONTEXT'
      : `is read with read_output ${JSON.stringify({ step: id })}`;
  const labelled = (label: string, text: string): string[] => (text === '' ? [] : [`### ${label}\n${text}`]);
  const lists = [
    ...labelled('Files that it changed', formatListWithin(files, budget / 6)),
    ...labelled('Outline', formatListWithin(json ? outlineJson(output) : listHeadings(output), budget / 4)),
  ];
  const left = Math.max(0, budget - estimateTokens(lists.join('')));
  return [
    `## Hand-off from step "${id}"\nIts output has ${formatCount(output.length, 'character')}, too many to show. The whole text ${where}.`,
    ...lists,
    ...labelled('How it starts', takeHeadTokens(output, left / 2)),
    ...labelled('How it ends', takeTailTokens(output, left / 2)),
  ].join('\n\n');
}

function formatListWithin(entries: readonly string[], tokens: number): string {
  const whole = entries.map((entry) => `- ${entry}\n`).join('');
  const lines = takeHeadTokens(whole, tokens).split('\n').slice(0, -1);
  if (lines.length > 0 && lines.length < entries.length) lines.push(`…and ${entries.length - lines.length} more.`);
  return lines.join('\n');
}

function listHeadings(text: string): string[] {
  const headings = [...text.matchAll(/^#{1,3} +(\S.*)/gm)];
  return headings.map(({ 1: title = '', index }) => `${truncate(title, 100)} (from character ${index + 1})`);
}

function outlineJson(json: string): string[] {
  const describe = (value: unknown): string =>
    Array.isArray(value) ? `a list of ${formatCount(value.length, 'item')}` : truncate(JSON.stringify(value), 100);
  try {
    const value: unknown = JSON.parse(json);
    if (!isRecord(value)) return [`JSON: ${describe(value)}`];
    return Object.entries(value).map(([field, inner]) => `${JSON.stringify(field)}: ${describe(inner)}`);
  } catch {
    // Redacting a secret can make the JSON invalid.
    return [];
  }
}
