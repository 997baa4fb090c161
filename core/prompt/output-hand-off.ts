import type { Agent } from '../catalog/agent.ts';
import { isFields } from '../input/fields.ts';
import { count, truncate } from '../input/text.ts';
import type { Dependency } from '../run/assignment.ts';
import { endWithin, estimateTokens, startWithin } from './tokens.ts';

/** About what the heading and the labels take. */
const FRAME_TOKENS = 80;

/**
 * Stands for an output that has no room, in about this many tokens: its size, the step's files, an outline and its two
 * ends. No model writes it, so it costs nothing however long the output is, and every attempt gets the same.
 */
export function outputHandOff(
  { id, output, json }: Dependency,
  tokens: number,
  reader: Agent,
  files: readonly string[],
): string {
  const room = Math.max(0, tokens - FRAME_TOKENS);
  const where =
    reader.type === 'command'
      ? 'is under "steps" in the JSON file $SKILLWAVE_CONTEXT'
      : `is read with read_output ${JSON.stringify({ step: id })}`;
  const labelled = (label: string, text: string): string[] => (text === '' ? [] : [`### ${label}\n${text}`]);
  const lists = [
    ...labelled('Files that it changed', listWithin(files, room / 6)),
    ...labelled('Outline', listWithin(json ? shapeOf(output) : headingsOf(output), room / 4)),
  ];
  const left = Math.max(0, room - estimateTokens(lists.join('')));
  return [
    `## Hand-off from step "${id}"\nIts output has ${count(output.length, 'character')}, too many to show. The whole text ${where}.`,
    ...lists,
    ...labelled('How it starts', startWithin(output, left / 2)),
    ...labelled('How it ends', endWithin(output, left / 2)),
  ].join('\n\n');
}

function listWithin(entries: readonly string[], tokens: number): string {
  const whole = entries.map((entry) => `- ${entry}\n`).join('');
  const lines = startWithin(whole, tokens).split('\n').slice(0, -1);
  if (lines.length > 0 && lines.length < entries.length) lines.push(`…and ${entries.length - lines.length} more.`);
  return lines.join('\n');
}

function headingsOf(text: string): string[] {
  return Array.from(
    text.matchAll(/^#{1,3} +(\S.*)/gm),
    ({ 1: title = '', index }) => `${truncate(title, 100)} (from character ${index + 1})`,
  );
}

function shapeOf(json: string): string[] {
  const describe = (value: unknown): string =>
    Array.isArray(value) ? `a list of ${count(value.length, 'item')}` : truncate(JSON.stringify(value), 100);
  try {
    const value: unknown = JSON.parse(json);
    if (!isFields(value)) return [`JSON: ${describe(value)}`];
    return Object.entries(value).map(([field, inner]) => `${JSON.stringify(field)}: ${describe(inner)}`);
  } catch {
    // Masking a secret can break JSON.
    return [];
  }
}
