import type { Catalog, Skill } from '../catalog/catalog.ts';
import type { FieldPath } from '../input/document.ts';
import { formatProblem, isError } from '../input/problem.ts';
import type { Findings } from './findings.ts';

/** A catalog, and where to report what it lacks. */
export interface Lookup {
  catalog: Catalog;
  /** Absent on a laptop, where a catalog is folders and has no name. */
  catalogName?: string;
  findings: Findings;
}

/** Where an id was written, and by whom: `step "read"`. */
export interface Mention {
  field: FieldPath;
  owner: string;
}

const LISTED = 8;

export function checkAgent(id: string, mention: Mention, lookup: Lookup): void {
  if (!lookup.catalog.agents.has(id)) reportUnknown('agent', id, mention, lookup);
}

/** The skill, unless no worker could use it. Variables are not judged: only a worker knows its own. */
export function findSkill(id: string, mention: Mention, lookup: Lookup): Skill | undefined {
  const skill = lookup.catalog.skills.get(id);
  if (!skill) reportUnknown('skill', id, mention, lookup);
  else if (hasItsFiles(skill)) return skill;
  else {
    const message = `${mention.owner} names the skill "${id}", which is gated off: ${lackedFiles(skill)}.`;
    lookup.findings.error(mention.field, `${message} Add what it lacks, or change required_files in ${skill.source}.`);
  }
  return undefined;
}

export function hasItsFiles(skill: Skill): boolean {
  return skill.gates.missingFiles.length === 0;
}

export function lackedFiles({ gates: { missingFiles } }: Skill): string {
  return `it lacks the file${missingFiles.length > 1 ? 's' : ''} ${missingFiles.join(', ')}`;
}

function reportUnknown(kind: 'agent' | 'skill', id: string, { field, owner }: Mention, lookup: Lookup): void {
  const catalog = lookup.catalogName === undefined ? 'the catalog' : `catalog "${lookup.catalogName}"`;
  lookup.findings.error(
    field,
    `${owner} names the ${kind} "${id}", which ${catalog} lacks.${mendFor(kind, id, lookup)}`,
  );
}

function mendFor(kind: 'agent' | 'skill', id: string, { catalog, catalogName, findings }: Lookup): string {
  const errors = catalog.problems.filter(isError);
  const isNamed = (path: string): boolean => path.split(/[/\\]/).some((name) => name.replace(/\.\w+$/, '') === id);
  const failed = errors.find(({ path, message }) => isNamed(path) || message.includes(`"${id}"`));
  if (failed) return ` Its file did not load: ${formatProblem(failed)}`;

  const ids = kind === 'agent' ? catalog.agents : catalog.skills;
  const suggestion = findings.suggest(id, ids.keys());
  if (suggestion) return suggestion;
  if (kind === 'skill' && id === 'auto') return ' To let the router choose, write "skills: auto" without brackets.';
  if (kind === 'skill' && id.includes('*')) return ' Only skillsOnDemand takes globs.';
  const known = ids.size > 0 && ids.size <= LISTED ? ` It has ${[...ids.keys()].join(', ')}.` : '';
  const add = catalogName === undefined ? 'give its folder with --catalog' : 'add it with "skillwave catalog push"';
  const mend = kind === 'agent' ? `Define it in spec.agents, or ${add}.` : `Correct the id, or ${add}.`;
  const [other] = errors;
  return `${known} ${mend}${other ? ` It may be in a file that did not load, such as ${formatProblem(other)}` : ''}`;
}
