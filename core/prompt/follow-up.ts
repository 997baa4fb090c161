import { z } from 'zod';
import type { Catalog, Skill } from '../catalog/catalog.ts';
import type { Message, Prompt } from '../run/transcript.ts';
import { chooseSkills } from './choose.ts';
import { resolveLink, resourcesOf } from './files.ts';
import { type PromptInput, type Report, taskOf } from './input.ts';
import { BY_TOOL } from './reading.ts';
import { keyOf, loadResources, pointerBlock, resourcesFor } from './resources.ts';
import { Room, windowShare } from './room.ts';
import type { Situation } from './rules.ts';
import { readNumber, SKILL_CHARS } from './settings.ts';
import { complexityAfter, situationOf } from './situation.ts';

/**
 * The user message to append after the latest tool results, if they changed which resources the step should have:
 * its first failed call, or a turn past those expected. It depends on nothing but its arguments,
 * so a resumed attempt gives the same, and gives nothing where the message is already there.
 */
export function followUp(
  input: PromptInput,
  conversation: { prompt: Prompt; messages: readonly Message[]; history?: readonly Message[] },
): string | undefined {
  const { prompt, history: messages = conversation.messages } = conversation;
  if (messages.at(-1)?.role !== 'tool') return undefined;
  const task = taskOf(input);
  const start = situationOf({ ...input, complexity: prompt.complexity }, task);
  const lastTurn = messages.findLastIndex(({ role }) => role === 'assistant');
  const before = situationAfter(start, messages.slice(0, lastTurn));
  const now = situationAfter(start, messages);
  const reasons = [
    now.hasFailedCall !== before.hasFailedCall && 'A call failed.',
    now.complexity !== before.complexity && `This is taking more turns than a ${before.complexity} task does.`,
  ].filter(Boolean);
  if (reasons.length === 0) return undefined;

  // The first prompt has reported the skills and the settings. This message names its own files.
  const report: Report = { loaded: [], warnings: [], reading: BY_TOOL };
  const { catalog } = input;
  const { attached, onDemand } = chooseSkills(input, task.work, report);
  const reads = readsIn(messages);
  const opened = onDemand.filter((skill) => reads.some(({ id }) => id === skill.id));
  const skills = [...attached.map(({ skill }) => skill), ...opened];
  const alreadyRead = new Set(skills.flatMap((skill) => filesRead(catalog, skill, reads)));
  const earlier = new Map(resourcesFor(catalog, skills, before).map((resource) => [keyOf(resource), resource]));
  const added = resourcesFor(catalog, skills, now).filter(
    (resource) => earlier.get(keyOf(resource))?.later !== resource.later && !alreadyRead.has(keyOf(resource)),
  );

  const share = windowShare(task.agent, [prompt.system, prompt.user, JSON.stringify(conversation.messages)]);
  const room = new Room(readNumber(SKILL_CHARS, input.env, report.warnings), share);
  const pointers = pointerBlock(BY_TOOL, loadResources(catalog, added, room, report));
  const blocks = [...room.blocks, pointers].filter(Boolean);
  if (blocks.length === 0) return undefined;
  return [`${reasons.join(' ')} Go on with the task, using this guidance from your skills.`, ...blocks].join('\n\n');
}

function situationAfter(start: Situation, messages: readonly Message[]): Situation {
  const turns = messages.filter(({ role }) => role === 'assistant').length;
  return {
    ...start,
    complexity: complexityAfter(start.complexity, turns),
    hasFailedCall: messages.some((message) => message.role === 'tool' && message.results.some((one) => one.isError)),
  };
}

const readSchema = z.object({ id: z.string(), path: z.string().nullish() });
type Read = z.infer<typeof readSchema>;

/** The calls of `read_skill` that succeeded. Some servers repeat call ids, so each turn is paired by itself. */
function readsIn(messages: readonly Message[]): Read[] {
  return messages.flatMap((message, position) => {
    const next = messages[position + 1];
    if (message.role !== 'assistant' || next?.role !== 'tool') return [];
    return message.parts.flatMap((part) => {
      if (part.type !== 'call' || part.name !== 'read_skill') return [];
      if (!next.results.some(({ callId, isError }) => callId === part.id && !isError)) return [];
      return readSchema.safeParse(part.input).data ?? [];
    });
  });
}

function filesRead(catalog: Catalog, skill: Skill, reads: readonly Read[]): string[] {
  const files = resourcesOf(catalog, skill);
  return reads
    .flatMap(({ id, path }) => (id === skill.id && path ? resolveLink(skill, files, path) : []))
    .flatMap((found) => (found.kind === 'file' ? [keyOf({ skill, file: found.file })] : []));
}
