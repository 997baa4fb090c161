import type { Catalog, Skill } from '../../catalog/catalog.ts';
import { inFolder } from '../../catalog/load/file-tree.ts';
import { SKILL_CHARS } from '../../prompt/settings.ts';
import type { Proposal } from '../proposals.ts';
import type { Edits } from './edits.ts';

/** Where a line can go. */
export type Home =
  { kind: 'file'; path: string } | { kind: 'body'; skill: Skill } | { kind: 'backstory'; agent: string };

const LESSONS = 'lessons-learned.md';
const CHECKLIST = 'checklist.md';

/** What headings and escapes may add to each text in a prompt. */
const MARGIN = 300;

/** The places from which the proposal reaches the prompt of whoever it is for, best first. */
export function homesFor(proposal: Proposal, catalog: Catalog, edits: Edits): Home[] {
  const { kind, subject, reviewer = subject.agent } = proposal;
  const known = (ids: readonly string[]): Skill[] => ids.flatMap((id) => catalog.skills.get(id) ?? []);
  const attached = known(subject.attached);
  const files = (paths: (string | false | undefined)[]): Home[] =>
    paths.flatMap((path) => (path ? { kind: 'file', path } : []));
  const bodies = [...attached, ...known(subject.read)].map((skill): Home => ({ kind: 'body', skill }));
  const backstory: Home[] = reviewer && catalog.agents.has(reviewer) ? [{ kind: 'backstory', agent: reviewer }] : [];

  if (kind === 'lesson') {
    const [first] = attached;
    const file = first && hasRoom(proposal, attached, edits) && lessonsOf(first, edits);
    return [...files([file]), ...bodies, ...backstory];
  }
  const common = attached
    .map(({ sharedFolder }) => kind === 'pattern' && sharedFolder && `${sharedFolder}/core/common-checklist.md`)
    .filter((path) => path && edits.has(path));
  const checklists = files([...common, ...attached.map((skill) => existing(skill, CHECKLIST, edits))]);
  if (reviewer === subject.agent) return [...checklists, ...bodies, ...backstory];
  // A step's `reviewer` is given the checklists of that step's skills, and never their bodies.
  return [...checklists, ...files(attached.map((skill) => placeFor(skill, CHECKLIST))), ...backstory, ...bodies];
}

/** Only a skill of two layers is given a file for its lessons. */
function lessonsOf(skill: Skill, edits: Edits): string | false | undefined {
  return existing(skill, LESSONS, edits) ?? (hasResources(skill) && placeFor(skill, LESSONS));
}

/** A file is loaded whole or not at all, and only after every body. */
function hasRoom({ text }: Proposal, attached: readonly Skill[], edits: Edits): boolean {
  const sizes = attached.map((skill) => {
    const lessons = existing(skill, LESSONS, edits);
    return skill.body.bytes + (lessons === undefined ? 0 : edits.size(lessons)) + MARGIN;
  });
  return sizes.reduce((sum, size) => sum + size, text.length) <= SKILL_CHARS.usual;
}

function existing({ folder }: Skill, name: string, edits: Edits): string | undefined {
  if (folder === undefined) return undefined;
  return [inFolder(folder, `resources/${name}`), inFolder(folder, name)].find((path) => edits.has(path));
}

function placeFor(skill: Skill, name: string): string | undefined {
  if (skill.folder === undefined) return undefined;
  return inFolder(skill.folder, hasResources(skill) ? `resources/${name}` : name);
}

function hasResources({ folder = '', files }: Skill): boolean {
  return files.some((path) => path.startsWith(inFolder(folder, 'resources/')));
}
