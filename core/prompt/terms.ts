import { posix } from 'node:path';
import type { Skill } from '../catalog/catalog.ts';
import { folderOf } from '../catalog/load/file-tree.ts';
import { fillInputs } from '../workflow/placeholders.ts';
import type { Step } from '../workflow/step.ts';
import { libraryFolder, pathOnDisk } from './disk.ts';
import type { PromptInput, Task } from './input.ts';

/** The sections that close a prompt: where the work is done, and what it will be judged by. */
export function termSections({ step }: PromptInput, task: Task, withFiles: readonly Skill[]): string[] {
  const { verify, outputSchema } = task.work;
  const criteria = criteriaOf(task).map((criterion) => `- ${criterion}`);
  return [
    workspaceSection(step, task, withFiles),
    criteria.length > 0 && `## Acceptance criteria\nAll of these must hold when you finish:\n${criteria.join('\n')}`,
    verify &&
      `## Check\nWhen you finish, this script is run in the workspace, and must exit with 0:\n${fenced(verify.trim(), 'sh')}`,
    task.expectedOutput && `## Expected output\n${task.expectedOutput}`,
    outputSchema &&
      `## Output format\nYour final answer must be one JSON value that fits this JSON Schema, and nothing else:\n${JSON.stringify(outputSchema)}`,
  ].filter((section): section is string => Boolean(section));
}

/** The step's `acceptance`, each fit to be an entry of a list. */
export function criteriaOf({ work, inputs }: Task): string[] {
  return work.acceptance.map((criterion) => fillInputs(criterion.trim(), inputs).replaceAll('\n', '\n  '));
}

/** It tells of nothing that the step has no tool for. */
export function workspaceSection(
  { spec, scope, toolContainer }: Step,
  { agent }: Task,
  withFiles: readonly Skill[],
): string {
  const hasShell = agent.type === 'command' || spec.tools.includes('shell');
  const hasFiles = hasShell || spec.tools.includes('read') || spec.tools.includes('edit');
  const mayChange =
    hasShell || spec.tools.includes('edit') || (toolContainer !== undefined && spec.mcpProviders.length > 0);
  const lines = [
    hasFiles && 'Your files are in the current directory. Give paths relative to it.',
    mayChange && scope && scopeLine(scope),
    hasShell &&
      withFiles.length > 0 &&
      `The files and scripts of your skills are in ${withFiles.map(pathOnDisk).join(', ')}.`,
    ...(hasShell ? withFiles.map(skillsFolderLine) : []),
  ].filter(Boolean);
  return lines.length > 0 ? `## Workspace\n${lines.join('\n')}` : '';
}

/** A file that is read from disk has its paths as they were written. */
function skillsFolderLine(skill: Skill): string | false {
  if (skill.pluginRoot === undefined || !skill.folder) return false;
  const onDisk = posix.join(libraryFolder(skill), folderOf(skill.folder));
  return `In the files of "${skill.id}", a path that starts with skills/ means $SKILLWAVE_SKILLS/${onDisk}/.`;
}

function scopeLine(scope: readonly string[]): string {
  if (scope.length === 0) return 'Change no file: any change fails this step.';
  return `Change only these files and folders, as any other change fails this step: ${scope.join(', ')}`;
}

/** The fence is longer than any in the text. */
export function fenced(text: string, language: string): string {
  const fence = '`'.repeat((text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length + 1), 3));
  return `${fence}${language}\n${text}\n${fence}`;
}
