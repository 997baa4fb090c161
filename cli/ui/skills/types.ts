// The answers of the skills' routes, beyond what `../api.ts` has.
import type { RoutedSkill } from '../../../core/routing/outcome.ts';
import type { SkillDetail, SkillList } from '../api.ts';

export interface SkillListing extends SkillList {
  /** The definitions in editable folders that do not load. One that has no id of its own goes by its path. */
  notLoaded: { id: string; layer: string; source: string }[];
}

export interface OpenedSkill extends SkillDetail {
  /** False where it does not load. `problems` then says why. */
  loads: boolean;
  /** The files outside its folder that it can read, such as those of `_shared/`. */
  sharedFiles: string[];
}

export interface FileVersion {
  path: string;
  version: string;
}

/** What deleting a skill would do. */
export interface DeletionPlan {
  files: FileVersion[];
  /** Its files that stay, with the entries that use them. */
  kept: { path: string; usedBy: string[] }[];
  /** The other definition in its folder that runs get afterwards. */
  replacedBy?: string;
}

export interface Routing {
  skills: RoutedSkill[];
}
