// Looks up the ids that a workflow names in the catalog, and suggests a fix for each that is missing.
import type { FieldReference } from '../api/graph.ts';
import { findSkill, type Catalog, type CatalogEntry, type McpServer, type Skill } from '../catalog/catalog.ts';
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

export function checkAgentExists(id: string, reference: FieldReference, context: ResolveContext): void {
  if (!context.catalog.agents.has(id)) reportUnknown('agent', id, reference, context);
}

/**
 * Returns the skill, or reports why it can't be used. Required variables are not checked, because only the worker knows
 * its environment.
 */
export function resolveSkill(id: string, reference: FieldReference, context: ResolveContext): Skill | undefined {
  return resolveEntry('skill', findSkill(context.catalog, id), { ...reference, id }, context);
}

export function resolveMcpServer(
  id: string,
  reference: FieldReference,
  context: ResolveContext,
): McpServer | undefined {
  return resolveEntry('MCP server', context.catalog.mcpServers.get(id), { ...reference, id }, context);
}

function resolveEntry<T extends CatalogEntry>(
  kind: EntryKind,
  entry: T | undefined,
  { id, ...reference }: FieldReference & { id: string },
  context: ResolveContext,
): T | undefined {
  if (!entry) reportUnknown(kind, id, reference, context);
  else if (hasRequiredFiles(entry)) return entry;
  else {
    const message = `${reference.owner} names the ${kind} "${id}", which is gated off: ${describeMissingFiles(entry)}.`;
    context.diagnostics.error(
      reference.field,
      `${message} Add what it lacks, or change required_files in ${entry.source}.`,
    );
  }
  return undefined;
}

export function hasRequiredFiles(entry: CatalogEntry): boolean {
  return entry.gates.missingFiles.length === 0;
}

export function describeMissingFiles({ gates: { missingFiles } }: CatalogEntry): string {
  return `it lacks the file${missingFiles.length > 1 ? 's' : ''} ${missingFiles.join(', ')}`;
}

function reportUnknown(kind: EntryKind, id: string, { field, owner }: FieldReference, context: ResolveContext): void {
  const catalog = context.catalogName === undefined ? 'the catalog' : `catalog "${context.catalogName}"`;
  context.diagnostics.error(
    field,
    `${owner} names the ${kind} "${id}", which ${catalog} lacks.${suggestFix(kind, id, context)}`,
  );
}

function suggestFix(kind: EntryKind, id: string, { catalog, catalogName, diagnostics }: ResolveContext): string {
  const errors = catalog.problems.filter(isErrorDiagnostic);
  const isNamed = (path: string): boolean => path.split(/[/\\]/).some((name) => name.replace(/\.\w+$/, '') === id);
  const failed = errors.find(({ path, message }) => isNamed(path) || message.includes(`"${id}"`));
  if (failed) return ` Its file did not load: ${formatDiagnostic(failed)}`;
  const isPluginSkill = kind === 'skill' && id.includes(':');
  const manifest = isPluginSkill && catalog.problems.find(({ code }) => code === 'InvalidPluginManifest');
  if (manifest) return ` The cause may be ${formatDiagnostic(manifest)}`;

  const ids = catalog[CATALOG_FIELDS[kind]];
  const suggestion = diagnostics.suggest(id, ids.keys());
  const elsewhere =
    kind === 'skill' && catalogName === undefined ? ' A folder of skills is added with --catalog DIR.' : '';
  if (suggestion) return suggestion + elsewhere;
  if (kind === 'skill' && id === 'auto') return ' To let the router choose, write "skills: auto" without brackets.';
  if (kind === 'skill' && id.includes('*')) return ' Only skillsOnDemand takes globs.';
  const known = ids.size > 0 && ids.size <= MAX_IDS_LISTED ? ` It has ${[...ids.keys()].join(', ')}.` : '';
  const add = catalogName === undefined ? 'give its folder with --catalog' : 'add it with "skillwave catalog push"';
  const home = kind === 'agent' ? 'spec.agents' : 'spec.mcpProviders';
  const hint = kind === 'skill' ? `Correct the id, or ${add}.` : `Define it in ${home}, or ${add}.`;
  const [other] = errors;
  return `${known} ${hint}${other ? ` It may be in a file that did not load, such as ${formatDiagnostic(other)}` : ''}`;
}
