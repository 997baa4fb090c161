import type { Place } from '../../input/problem.ts';
import type { Skill } from '../catalog.ts';

/** The file that defines a skill or an agent, and the spot in that file. */
export interface Defined {
  path: string;
  place: Place;
}

/** A skill as its own file gives it. Which other files are its own is known only once every skill is read. */
export interface Draft extends Defined {
  skill: Omit<Skill, 'digest' | 'library' | 'folder' | 'files' | 'sharedFiles' | 'sharedFolder'>;
  /** The file that its body came from, unless the body stands in its entry. */
  bodyPath?: string;
}
