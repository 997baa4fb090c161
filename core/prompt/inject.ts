import type { Skill } from '../catalog/catalog.ts';
import { firstSet } from '../environment.ts';
import { count } from '../input/text.ts';
import type { Loaded } from '../run/transcript.ts';
import { bodyOf } from './body.ts';
import type { Attached } from './choose.ts';
import type { PromptInput, Report } from './input.ts';
import type { Room } from './room.ts';
import { SKILL_CHARS } from './settings.ts';
import { countPoints } from './tokens.ts';

type Target = 'backstory' | 'task';

export interface Injected {
  /** Those of which some text is in the prompt. */
  skills: Skill[];
  /** The skills that were cut or had no room, and whose whole body `read_skill` gives. */
  unfinished: Skill[];
}

/** Puts each skill's body in the room of each of its targets, in the listed order, as far as they fit. */
export function injectBodies(
  { catalog, env, step: { work } }: PromptInput,
  attached: readonly Attached[],
  rooms: Record<Target, Room>,
  report: Report,
): Injected {
  const injected: Injected = { skills: [], unfinished: [] };
  // An entry is cut for good only where its author chose the cap, or in a workflow that has agentic-orchestration's prompts.
  const isImported = work.kind === 'agent' && work.dependencyOutputs === 'Previous';
  const isDefaultCap = (limit: string): boolean =>
    limit.startsWith(SKILL_CHARS.name) && firstSet(env, SKILL_CHARS.name) === undefined;
  for (const { skill, why } of attached) {
    const staysReadable = (limit: string): boolean =>
      skill.format === 'SKILL.md' || (!isImported && isDefaultCap(limit));
    const body = bodyOf(catalog, skill, env);
    report.warnings.push(...body.warnings);
    const targets: Target[] = skill.inject.target === 'both' ? ['backstory', 'task'] : [skill.inject.target];
    const placed = targets.map((target) => {
      const { state, chars, isReadable } = place(
        { skill, text: body.text, staysReadable },
        rooms[target],
        target,
        report,
      );
      if (isReadable && !injected.unfinished.includes(skill)) injected.unfinished.push(skill);
      const where = skill.inject.target === 'task' ? '' : `; in the ${target}`;
      report.loaded.push({
        skill: skill.id,
        why: why + where,
        chars,
        state: state === 'whole' && body.isCut ? 'cut' : state,
      });
      return state;
    });
    if (placed.includes('whole') || placed.includes('cut')) injected.skills.push(skill);
  }
  return injected;
}

function place(
  { skill, text, staysReadable }: { skill: Skill; text: string; staysReadable: (limit: string) => boolean },
  room: Room,
  target: Target,
  { warnings, reading }: Report,
): Pick<Loaded, 'state' | 'chars'> & { isReadable?: boolean } {
  const chars = countPoints(text);
  if (chars === 0) {
    warnings.push(`skill "${skill.id}" is left out: its body is empty.`);
    return { state: 'left out', chars };
  }
  const heading = `${skill.inject.heading}\n\n`;
  const limit = room.limitPassedBy(heading + text);
  if (limit === undefined) {
    room.add(heading + text);
    return { state: 'whole', chars };
  }

  const isReadable = staysReadable(limit);
  const rest = isReadable ? ` The model can read all of it ${reading.means}.` : '';
  const start = room.cut(heading + text);
  const kept = countPoints(start) - countPoints(heading);
  if (kept <= '…'.length) {
    warnings.push(`skill "${skill.id}" is left out of the ${target}: ${limit} leaves no room for it.${rest}`);
    return isReadable ? { state: 'named', chars, isReadable } : { state: 'left out', chars: 0 };
  }
  room.add(start);
  const sizes = `from ${count(chars, 'character')} to ${count(kept, 'character')}`;
  warnings.push(`skill "${skill.id}" is cut in the ${target} ${sizes} by ${limit}.${rest}`);
  return { state: 'cut', chars: kept, isReadable };
}
