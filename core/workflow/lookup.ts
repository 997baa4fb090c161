// Looks up the ids that a workflow names in the catalog, and suggests a fix for each that is missing.
import type { FieldReference } from '../api/graph.ts';
import { findSkill, type Catalog, type CatalogEntry, type McpServer, type Skill } from '../catalog/catalog.ts';
import { isPluginManifestWarning } from '../catalog/load/plugins.ts';
import { formatDiagnostic, isErrorDiagnostic, type Diagnostics } from '../parse/diagnostics.ts';

/** The catalog that ids are resolved against, and where errors are reported. */
export interface ResolveContext {
  catalog: Catalog;
  /** Absent in a local run, where the catalog is a set of folders and has no name. */
  catalogName?: string;
  diagnostics: Diagnostics;
  /** Receives diagnostics about skills, if those are checked later than the rest. */
  skillDiagnostics?: Diagnostics;
}

const MAX_IDS_LISTED = 8;

const CATALOG_FIELDS = { agent: 'agents', skill: 'skills', 'MCP server': 'mcpServers' } as const;

type EntryKind = keyof typeof CATALOG_FIELDS;
type IdReference = FieldReference & { id: string };

export function checkAgentExists(id: string, reference: FieldReference, context: ResolveContext): void {
  if (!context.catalog.agents.has(id)) reportUnknown('agent', { ...reference, id }, context);
}

/** Returns the skill, or reports why it can't be used. Only the worker can check its required variables. */
export function resolveSkill(id: string, at: FieldReference, context: ResolveContext): Skill | undefined {
  const skill = findSkill(context.catalog, id);
  return isUsable('skill', skill, { ...at, id }, context) ? skill : undefined;
}

export function resolveMcpServer(id: string, at: FieldReference, context: ResolveContext): McpServer | undefined {
  const server = context.catalog.mcpServers.get(id);
  return isUsable('MCP server', server, { ...at, id }, context) ? server : undefined;
}

/** Reports why, if it is not. */
function isUsable(kind: EntryKind, entry: CatalogEntry | undefined, at: IdReference, context: ResolveContext): boolean {
  if (!entry) reportUnknown(kind, at, context);
  else if (hasRequiredFiles(entry)) return true;
  else {
    const message = `${at.owner} names the ${kind} "${at.id}", which is gated off: ${describeMissingFiles(entry)}.`;
    context.diagnostics.error(at.field, `${message} Add what it lacks, or change required_files in ${entry.source}.`);
  }
  return false;
}

export function hasRequiredFiles(entry: CatalogEntry): boolean {
  return entry.gates.missingFiles.length === 0;
}

export function describeMissingFiles({ gates: { missingFiles } }: CatalogEntry): string {
  return `it lacks the file${missingFiles.length > 1 ? 's' : ''} ${missingFiles.join(', ')}`;
}

function reportUnknown(kind: EntryKind, { field, owner, id }: IdReference, context: ResolveContext): void {
  const catalog = context.catalogName === undefined ? 'the catalog' : `catalog "${context.catalogName}"`;
  const hint = suggestFix(kind, id, context);
  context.diagnostics.error(field, `${owner} names the ${kind} "${id}", which ${catalog} lacks.${hint}`);
}

function suggestFix(kind: EntryKind, id: string, { catalog, catalogName, diagnostics }: ResolveContext): string {
  const errors = catalog.problems.filter(isErrorDiagnostic);
  const isNamed = (path: string): boolean => path.split(/[/\\]/).some((name) => name.replace(/\.\w+$/, '') === id);
  const failed = errors.find(({ path, message }) => isNamed(path) || message.includes(`"${id}"`));
  if (failed) return ` Its file did not load: ${formatDiagnostic(failed)}`;
  const manifest = kind === 'skill' && id.includes(':') && catalog.problems.find(isPluginManifestWarning);
  if (manifest) return ` The cause may be ${formatDiagnostic(manifest)}`;

  const ids = catalog[CATALOG_FIELDS[kind]];
  const suggestion = diagnostics.suggest(id, ids.keys());
  const isLocalSkill = kind === 'skill' && catalogName === undefined;
  if (suggestion) return isLocalSkill ? `${suggestion} A folder of skills is added with --catalog DIR.` : suggestion;
  if (kind === 'skill' && id === 'auto') return ' To let the router choose, write "skills: auto" without brackets.';
  if (kind === 'skill' && id.includes('*')) return ' Only skillsOnDemand takes globs.';
  const known = ids.size > 0 && ids.size <= MAX_IDS_LISTED ? ` It has ${[...ids.keys()].join(', ')}.` : '';
  const add = catalogName === undefined ? 'give its folder with --catalog' : 'add it with "skillwave catalog push"';
  const home = kind === 'agent' ? 'spec.agents' : 'spec.mcpProviders';
  const hint = kind === 'skill' ? `Correct the id, or ${add}.` : `Define it in ${home}, or ${add}.`;
  const [other] = errors;
  return `${known} ${hint}${other ? ` It may be in a file that did not load, such as ${formatDiagnostic(other)}` : ''}`;
}
