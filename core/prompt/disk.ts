import type { Skill } from '../catalog/catalog.ts';
import { digestOf } from '../digest.ts';

/** A skill's folder in `$SKILLWAVE_SKILLS`: its id, unless that is no plain name for a folder. */
export function skillFolder({ id }: Pick<Skill, 'id'>): string {
  if (/^[^./\0][^/\0]*$/.test(id) && Buffer.byteLength(id) <= 255) return id;
  return `${id.replaceAll(/[^\w-]/g, '_').slice(0, 64)}-${digestOf(id).slice(0, 6)}`;
}

export function pathOnDisk(skill: Pick<Skill, 'id'>): string {
  return `$SKILLWAVE_SKILLS/${skillFolder(skill)}`;
}
