import { posix } from 'node:path';
import type { Step } from '../api/step.ts';
import type { Agent } from '../catalog/agent.ts';
import type { Skill } from '../catalog/catalog.ts';
import { parentFolder } from '../catalog/file-tree.ts';
import { libraryDirName, skillDirPath } from '../catalog/skill-files.ts';
import {
  fillInputs,
  findMissingItemFields,
  findPlaceholders,
  isItemPlaceholder,
  ITEM_INPUT,
} from '../parse/placeholders.ts';
import type { UserReply } from '../run/assignment.ts';
import { truncate } from '../text.ts';
import { resolveAgentTask, type AgentTask, type PromptInput } from './input.ts';

/** Formats the agent's role, goal and backstory for the system prompt. Empty if it has none. */
export function formatPersona(agent: Agent, inputs: Readonly<Record<string, string>>): string {
  const fill = (text = ''): string => fillInputs(text.trim(), inputs);
  const [role, goal, backstory] = [agent.role, agent.goal, agent.backstory].map(fill);
  return [role && `Your role: ${role}`, goal && `Your goal: ${goal}`, backstory].filter(Boolean).join('\n\n');
}

/** Shows a fan item in full, unless the description already includes it. Warns about fields that the item lacks. */
export function formatItemSection({ item }: PromptInput, { work, inputs }: AgentTask, warnings: string[]): string {
  if (item === undefined) return '';
  const texts = [work.description, work.expectedOutput ?? '', ...work.acceptance];
  const missing = texts.flatMap((text) => findMissingItemFields(text, inputs));
  warnings.push(...missing.map((name) => `the item has no {${name}}, which stays as it is written.`));
  const isPlaced = missing.length === 0 && findPlaceholders(work.description).some(isItemPlaceholder);
  return isPlaced ? '' : `## The item to work on\n${inputs[ITEM_INPUT]}`;
}

/** The question is only a reminder of the note's context, so it may be truncated. The note never is. */
const QUESTION_CHARS = 500;

/** Formats the notes that people have written for a step. Empty if there are none. */
export function formatNotesSection(replies: readonly UserReply[]): string {
  const notes = replies.flatMap((reply) => (reply.note?.trim() ? `${introduceNote(reply)}\n${reply.note.trim()}` : []));
  return notes.length > 0 ? `## Notes from people\n${notes.join('\n\n')}` : '';
}

function introduceNote({ to, question, by = 'A person' }: UserReply): string {
  const asked = JSON.stringify(truncate(question, QUESTION_CHARS));
  switch (to) {
    case 'AwaitingApproval':
      return `${by} approved this step (${asked}), and wrote:`;
    case 'AwaitingAnswer':
      return `${by} answered your question ${asked}:`;
    case 'AwaitingDecision':
      return `${by} let this step go on after it failed (${asked}), and wrote:`;
    case 'NewRequirements':
      return `${by} gave the run new requirements, which hold where they differ from your task:`;
  }
}

/** Formats the last sections of a prompt: the workspace rules, and how the result will be checked. */
export function formatClosingSections({ step }: PromptInput, task: AgentTask, withFiles: readonly Skill[]): string[] {
  const { verify, outputSchema } = task.work;
  const criteria = formatCriteria(task).map((criterion) => `- ${criterion}`);
  return [
    formatWorkspaceSection(step, task, withFiles),
    criteria.length > 0 && `## Acceptance criteria\nAll of these must hold when you finish:\n${criteria.join('\n')}`,
    verify &&
      `## Check\nWhen you finish, this script is run in the workspace, and must exit with 0:\n${fenceCode(verify.trim(), 'sh')}`,
    task.expectedOutput && `## Expected output\n${task.expectedOutput}`,
    outputSchema &&
      `## Output format\nYour final answer must be one JSON value that fits this JSON Schema, and nothing else:\n${JSON.stringify(outputSchema)}`,
  ].filter((section): section is string => Boolean(section));
}

/** Returns the step's `acceptance` criteria, indented for use as list items. */
function formatCriteria({ work, inputs }: AgentTask): string[] {
  return work.acceptance.map((criterion) => fillInputs(criterion.trim(), inputs).replaceAll('\n', '\n  '));
}

/** Mentions only what the step has a tool for. */
export function formatWorkspaceSection(step: Step, { agent }: AgentTask, withFiles: readonly Skill[]): string {
  const { spec, scope, toolContainer } = step;
  const hasShell = agent.type === 'command' || spec.tools.includes('shell');
  const canEdit = hasShell || spec.tools.includes('edit');
  const hasFiles = canEdit || spec.tools.includes('read');
  const mayChange = canEdit || (toolContainer !== undefined && spec.mcpProviders.length > 0);
  const skillDirs = withFiles.map(skillDirPath).join(', ');
  const lines = [
    hasFiles && 'Your files are in the current directory. Give paths relative to it.',
    mayChange && scope && formatScopeLine(scope),
    hasShell && skillDirs && `The files and scripts of your skills are in ${skillDirs}.`,
    ...(hasShell ? withFiles.map(formatSkillsFolderLine) : []),
  ].filter(Boolean);
  return lines.length > 0 ? `## Workspace\n${lines.join('\n')}` : '';
}

/** Paths are not rewritten in files that the agent reads from disk, so the prompt explains them. */
function formatSkillsFolderLine(skill: Skill): string | false {
  if (skill.pluginRoot === undefined || !skill.folder) return false;
  const onDisk = posix.join(libraryDirName(skill), parentFolder(skill.folder));
  return `In the files of "${skill.id}", a path that starts with skills/ means $SKILLWAVE_SKILLS/${onDisk}/.`;
}

function formatScopeLine(scope: readonly string[]): string {
  if (scope.length === 0) return 'Change no file: any change fails this step.';
  return `Change only these files and folders, as any other change fails this step: ${scope.join(', ')}`;
}

/** Formats a step's task without skills or dependency outputs, for a model that summarizes or reviews it. */
export function formatTaskSummary(input: PromptInput): string {
  const task = resolveAgentTask(input);
  const criteria = formatCriteria(task).map((criterion, at) => `${at + 1}. ${criterion}`);
  return joinSections([
    task.description,
    formatItemSection(input, task, []),
    formatNotesSection(input.replies ?? []),
    criteria.length > 0 ? `## Acceptance criteria\n${criteria.join('\n')}` : '',
    task.expectedOutput && `## Expected output\n${task.expectedOutput}`,
  ]);
}

export function joinSections(sections: readonly string[]): string {
  return sections.filter(Boolean).join('\n\n---\n');
}

/** Wraps text in a code fence that is longer than any run of backticks in it. */
export function fenceCode(text: string, language: string): string {
  const fence = '`'.repeat((text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length + 1), 3));
  return `${fence}${language}\n${text}\n${fence}`;
}
