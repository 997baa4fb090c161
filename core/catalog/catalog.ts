// A catalog holds the skills, agents, MCP servers and tool descriptions that steps refer to by id. `load/` reads one from
// files, and `pack/` stores it in ConfigMaps. A skill has a body (its instructions) and resources (its other files).
import { getFirstEnv, type Environment } from '../environment.ts';
import type { Diagnostic } from '../parse/diagnostics.ts';
import { compareText, formatCount } from '../text.ts';
import type { Agent } from './agent.ts';

/** The entries and files loaded from one root, or from several merged layers. */
export interface Catalog {
  skills: ReadonlyMap<string, Skill>;
  agents: ReadonlyMap<string, CatalogAgent>;
  mcpServers: ReadonlyMap<string, McpServer>;
  /** Descriptions of the built-in tools, for the planner. A step may use a tool that has no entry. */
  tools: ReadonlyMap<string, CatalogEntry>;
  libraries: ReadonlyMap<string, SkillLibrary>;
  /** Errors and warnings from loading. One bad file does not stop the others from loading. */
  problems: readonly Diagnostic[];
  /** Throws if the content is unavailable, as in a pod that does not mount the part that holds it. */
  read(file: FileRef): Uint8Array;
  /** Returns the file's compressed bytes if it came from a pack, so that repacking needs no recompression. */
  readStored?(file: FileRef): Uint8Array | undefined;
}

/** The files of one catalog root, keyed by path. */
export type SkillLibrary = ReadonlyMap<string, FileRef>;

/** Refers to a file's content by digest. `Catalog.read` returns the bytes. */
export interface FileRef {
  digest: string;
  bytes: number;
  executable?: boolean;
}

/** Preconditions for using an entry. Workers check the variables. Files are checked when the catalog is loaded. */
interface EntryGates {
  requiredEnv: string[];
  requiredEnvAny: string[];
  missingFiles: string[];
}

/** The fields that skills, MCP servers and tools share. The planner and the router read them. */
export interface CatalogEntry {
  id: string;
  /** Where the entry was defined, for messages: a path below the catalog root, or `ConfigMap namespace/name/key`. */
  source: string;
  description: string;
  /** Shown to the planner instead of the description. */
  summary?: string;
  capabilities?: string;
  goodFor?: string;
  plannerHint?: string;
  keywords: string[];
  gates: EntryGates;
}

export interface Skill extends CatalogEntry {
  format: 'entry' | 'SKILL.md';
  /** The skill's instructions, as UTF-8 text without frontmatter. */
  body: FileRef;
  /** Changes when the body, the injection settings or any of the skill's own files change. */
  digest: string;
  inject: { target: 'task' | 'backstory' | 'both'; heading: string; maxChars?: number };
  /** If false, the skill is hidden from the router, the planner and the list of skills on demand. */
  modelInvocable: boolean;
  allowedTools: string[];
  /** The key in `Catalog.libraries` of the root that the skill was loaded from. */
  library: string;
  /** The skill's folder in its library, `/`-separated. Empty for the root, and absent if the skill has no folder. */
  folder?: string;
  /** Library paths of the files in the skill's folder, excluding nested skills. Reading `SKILL.md` returns `body`. */
  files: string[];
  /** Library paths outside its folder that the skill may read: the nearest `_shared/`, and referenced files. */
  sharedFiles: string[];
  /** The library path of the nearest `_shared` folder. */
  sharedFolder?: string;
  /** The name of the plugin that contains the skill. The skill can then also be named `PLUGIN:ID`. */
  plugin?: string;
  /** The plugin's library path, if the skill references files from there and so needs that layout on disk. */
  pluginRoot?: string;
  /** A warning that lists the other definitions of this id. A run that uses the skill shows it. */
  duplicates?: string;
  /** Paths that the skill's files reference but that a step will not have, as written. */
  missingPaths?: string[];
}

export interface CatalogAgent extends Agent {
  /** Shown by each run that uses this agent, for example about a setting that Skillwave ignores. */
  warnings?: string[];
}

export interface McpServer extends CatalogEntry {
  transport: McpTransport;
}

/** How to reach an MCP server. `${VAR}` placeholders are unexpanded: the worker fills them in when the step runs. */
export type McpTransport =
  | { kind: 'stdio'; command: string; args: string[]; env: Record<string, string> }
  | { kind: 'http'; url: string; headers: Record<string, string> };

/** Finds a skill by its id, or by `PLUGIN:ID`. */
export function findSkill({ skills }: Pick<Catalog, 'skills'>, name: string): Skill | undefined {
  const plain = skills.get(name.slice(name.indexOf(':') + 1));
  return skills.get(name) ?? (plain && qualifySkillId(plain) === name ? plain : undefined);
}

/** Returns `PLUGIN:ID`, or the plain id if the skill is in no plugin. */
export function qualifySkillId({ id, plugin }: Pick<Skill, 'id' | 'plugin'>): string {
  return plugin === undefined || id.startsWith(`${plugin}:`) ? id : `${plugin}:${id}`;
}

/** Renames a plugin's skill to `PLUGIN:ID`. Used when another skill has the plain id. */
export function withQualifiedId<T extends Pick<Skill, 'id' | 'plugin' | 'inject'>>(skill: T): T {
  const id = qualifySkillId(skill);
  const heading = skill.inject.heading === defaultHeading(skill.id) ? defaultHeading(id) : skill.inject.heading;
  return { ...skill, id, inject: { ...skill.inject, heading } };
}

export function defaultHeading(id: string): string {
  return `## ${id} (skill)`;
}

/** Returns what the entry needs and `env` lacks, as phrases such as "the variable X". Empty if the entry is usable. */
export function findUnmetGates(entry: CatalogEntry, env: Environment): string[] {
  const { requiredEnv, requiredEnvAny, missingFiles } = entry.gates;
  const isSet = (name: string): boolean => Object.hasOwn(env, name) && getFirstEnv(env, name) !== undefined;
  const missing = requiredEnv.filter((name) => !isSet(name)).map((name) => `the variable ${name}`);
  if (requiredEnvAny.length > 0 && !requiredEnvAny.some(isSet)) {
    missing.push(`${requiredEnvAny.length > 1 ? 'one of the variables' : 'the variable'} ${requiredEnvAny.join(', ')}`);
  }
  return [...missing, ...missingFiles.map((file) => `the file ${file}`)];
}

export function readCatalogText(catalog: Catalog, file: FileRef): string {
  return new TextDecoder().decode(catalog.read(file));
}

/** Yields every file that the skills can read, including their bodies. A shared file is yielded once per skill. */
export function* listFileRefs(catalog: Catalog, skills: Iterable<Skill>): Generator<FileRef> {
  for (const skill of skills) {
    yield skill.body;
    const library = catalog.libraries.get(skill.library);
    for (const path of [...skill.files, ...skill.sharedFiles]) {
      const file = library?.get(path);
      if (file) yield file;
    }
  }
}

export function compareIds(a: { id: string }, b: { id: string }): number {
  return compareText(a.id, b.id);
}

export function isCatalogEmpty({ skills, agents, mcpServers, tools }: Catalog): boolean {
  return skills.size + agents.size + mcpServers.size + tools.size === 0;
}

/** Returns text such as `3 skills, 1 agent and 2 MCP servers`. */
export function describeCatalogContents({ skills, agents, mcpServers, tools }: Catalog): string {
  const parts = [
    formatCount(skills.size, 'skill'),
    formatCount(agents.size, 'agent'),
    ...(mcpServers.size > 0 ? [formatCount(mcpServers.size, 'MCP server')] : []),
    ...(tools.size > 0 ? [formatCount(tools.size, 'tool')] : []),
  ];
  return `${parts.slice(0, -1).join(', ')} and ${parts.at(-1)}`;
}
