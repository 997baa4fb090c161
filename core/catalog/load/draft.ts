import type { Place } from '../../input/problem.ts';
import type { Skill } from '../catalog.ts';

/** A skill as its own file gives it. Which other files are its own is known only once every skill is read. */
export interface Draft {
  skill: Omit<Skill, 'digest' | 'library' | 'folder' | 'files' | 'sharedFiles' | 'sharedFolder'>;
  /** The file that defines it, and the spot in that file. */
  path: string;
  place: Place;
  /** The file that its body came from, unless the body stands in its entry. */
  bodyPath?: string;
}

export function defaultHeading(id: string): string {
  return `## ${id} (skill)`;
}
