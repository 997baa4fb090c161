import type { Agent } from '../catalog/agent.ts';
import type { Skill } from '../catalog/catalog.ts';
import { pathOnDisk } from './disk.ts';

/** The words for how an agent gets at the skill text that its prompt lacks. */
export interface Reading {
  /** Completes "load it …". */
  means: string;
  /** Completes "named …". */
  purpose: string;
  /** What a file's name is relative to. */
  home(skill: Skill): string;
  /** Asks for a body that is not shown whole. */
  wholeBody(skill: Skill): string;
  /** A skill's name in the list of those on demand. */
  listed(skill: Skill): string;
}

export const BY_TOOL: Reading = {
  means: 'with read_skill',
  purpose: 'for read_skill',
  home: ({ id }) => id,
  wholeBody: ({ id }) => `Read now, with no path, as it is not shown whole: ${id}`,
  listed: ({ id }) => id,
};

const FROM_DISK: Reading = {
  means: 'from disk',
  purpose: 'to be read from disk',
  home: pathOnDisk,
  wholeBody: (skill) => `Read now, as it is not shown whole: ${pathOnDisk(skill)}/SKILL.md`,
  listed: (skill) => `${pathOnDisk(skill)}/SKILL.md`,
};

/** A coding agent has its own tools, and none of Skillwave's. */
export function readingOf({ type }: Agent): Reading {
  return type === 'command' ? FROM_DISK : BY_TOOL;
}
