import type { Skill } from '../../core/catalog/catalog.ts';
import { taskOf, type PromptInput, type Report } from '../../core/prompt/input.ts';
import { readingOf } from '../../core/prompt/reading.ts';
import { keyOf, loadResources, pointerBlock, resourcesFor, type Resource } from '../../core/prompt/resources.ts';
import { Room, windowShare } from '../../core/prompt/room.ts';
import { readNumber, SKILL_CHARS } from '../../core/prompt/settings.ts';
import { situationOf } from '../../core/prompt/situation.ts';
import type { Conversation } from './conversation.ts';

/**
 * What a retry's prompt would have loaded, such as the error playbook, as a message for a conversation that goes on
 * under its first prompt. It leaves out what the conversation has, so a further attempt repeats nothing.
 */
export function retryGuidance(
  input: PromptInput,
  skills: readonly Skill[],
  conversation: Conversation,
): { text: string; warnings: string[] } | undefined {
  const failure = input.failures.at(-1);
  if (!failure) return undefined;
  const { prompt, messages } = conversation;
  const task = taskOf(input);
  const now = situationOf(input, task);
  const usual = new Set(resourcesFor(input.catalog, skills, { ...now, failedAttempts: 0 }).map(keyOf));
  const added = resourcesFor(input.catalog, skills, now).filter(
    (resource) => !usual.has(keyOf(resource)) && !wasGiven(resource, conversation),
  );

  const report: Report = { loaded: [], warnings: [], reading: readingOf(task.agent) };
  const share = windowShare(task.agent, [prompt.system, prompt.user, JSON.stringify(messages)]);
  const room = new Room(readNumber(SKILL_CHARS, input.env, report.warnings), share);
  const pointers = pointerBlock(report.reading, loadResources(input.catalog, added, room, report));
  const blocks = [...room.blocks, pointers].filter(Boolean);
  if (blocks.length === 0) return undefined;
  const opening = `The last attempt failed (${failure.reason}). Go on with the task, using this guidance from your skills.`;
  return { text: [opening, ...blocks].join('\n\n'), warnings: report.warnings };
}

/** A later message names each file beside its skill, on the line of its heading or of the pointer to it. */
function wasGiven({ skill, file }: Resource, { prompt, messages }: Conversation): boolean {
  if (prompt.loaded.some((loaded) => loaded.skill === skill.id && loaded.path === file.name)) return true;
  const lines = messages.flatMap((message) => (message.role === 'user' ? message.text.split('\n') : []));
  return lines.some((line) => line.includes(` ${skill.id}: `) && line.includes(file.name));
}
