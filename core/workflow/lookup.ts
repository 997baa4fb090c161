import { skillNamed } from '../catalog/catalog.ts';
import type { Catalog, Entry, McpServer, Skill } from '../catalog/catalog.ts';
import { isManifestProblem } from '../catalog/load/plugins.ts';
import type { FieldPath } from '../input/document.ts';
import { formatProblem, isError } from '../input/problem.ts';
import type { Findings } from './findings.ts';

/** A catalog, and where to report what it lacks. */
export interface Lookup {
  catalog: Catalog;
  /** Absent on a laptop, where a catalog is folders and has no name. */
  catalogName?: string;
  findings: Findings;
  /** For what concerns skills, where those are judged at another time than the rest. */
  skillFindings?: Findings;
}

/** Where an id was written, and by whom: `step "read"`. */
export interface Mention {
  field: FieldPath;
  owner: string;
}

const LISTED = 8;

const KINDS = { agent: 'agents', skill: 'skills', 'MCP server': 'mcpServers' } as const;

type Kind = keyof typeof KINDS;

export function checkAgent(id: string, mention: Mention, lookup: Lookup): void {
  if (!lookup.catalog.agents.has(id)) reportUnknown('agent', id, mention, lookup);
}

/** The skill, unless no worker could use it. Variables are not judged: only a worker knows its own. */
export function findSkill(id: string, mention: Mention, lookup: Lookup): Skill | undefined {
  return findEntry('skill', skillNamed(lookup.catalog, id), { ...mention, id }, lookup);
}

export function findServer(id: string, mention: Mention, lookup: Lookup): McpServer | undefined {
  return findEntry('MCP server', lookup.catalog.mcpServers.get(id), { ...mention, id }, lookup);
}

function findEntry<T extends Entry>(
  kind: Kind,
  entry: T | undefined,
  { id, ...mention }: Mention & { id: string },
  lookup: Lookup,
): T | undefined {
  if (!entry) reportUnknown(kind, id, mention, lookup);
  else if (hasItsFiles(entry)) return entry;
  else {
    const message = `${mention.owner} names the ${kind} "${id}", which is gated off: ${lackedFiles(entry)}.`;
    lookup.findings.error(mention.field, `${message} Add what it lacks, or change required_files in ${entry.source}.`);
  }
  return undefined;
}

export function itemOf({ field, owner }: Mention, index: number): Mention {
  return { field: [...field, index], owner };
}

export function hasItsFiles(entry: Entry): boolean {
  return entry.gates.missingFiles.length === 0;
}

export function lackedFiles({ gates: { missingFiles } }: Entry): string {
  return `it lacks the file${missingFiles.length > 1 ? 's' : ''} ${missingFiles.join(', ')}`;
}

function reportUnknown(kind: Kind, id: string, { field, owner }: Mention, lookup: Lookup): void {
  const catalog = lookup.catalogName === undefined ? 'the catalog' : `catalog "${lookup.catalogName}"`;
  lookup.findings.error(
    field,
    `${owner} names the ${kind} "${id}", which ${catalog} lacks.${mendFor(kind, id, lookup)}`,
  );
}

function mendFor(kind: Kind, id: string, { catalog, catalogName, findings }: Lookup): string {
  const errors = catalog.problems.filter(isError);
  const isNamed = (path: string): boolean => path.split(/[/\\]/).some((name) => name.replace(/\.\w+$/, '') === id);
  const failed = errors.find(({ path, message }) => isNamed(path) || message.includes(`"${id}"`));
  if (failed) return ` Its file did not load: ${formatProblem(failed)}`;
  const manifest = kind === 'skill' && id.includes(':') && catalog.problems.find(isManifestProblem);
  if (manifest) return ` The cause may be ${formatProblem(manifest)}`;

  const ids = catalog[KINDS[kind]];
  const suggestion = findings.suggest(id, ids.keys());
  const elsewhere =
    kind === 'skill' && catalogName === undefined ? ' A folder of skills is added with --catalog DIR.' : '';
  if (suggestion) return suggestion + elsewhere;
  if (kind === 'skill' && id === 'auto') return ' To let the router choose, write "skills: auto" without brackets.';
  if (kind === 'skill' && id.includes('*')) return ' Only skillsOnDemand takes globs.';
  const known = ids.size > 0 && ids.size <= LISTED ? ` It has ${[...ids.keys()].join(', ')}.` : '';
  const add = catalogName === undefined ? 'give its folder with --catalog' : 'add it with "skillwave catalog push"';
  const home = kind === 'agent' ? 'spec.agents' : 'spec.mcpProviders';
  const mend = kind === 'skill' ? `Correct the id, or ${add}.` : `Define it in ${home}, or ${add}.`;
  const [other] = errors;
  return `${known} ${mend}${other ? ` It may be in a file that did not load, such as ${formatProblem(other)}` : ''}`;
}
