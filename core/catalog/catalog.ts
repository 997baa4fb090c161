import { getFirstEnv, type Environment } from '../environment.ts';
import type { Diagnostic } from '../parse/diagnostics.ts';
import { compareText, formatCount } from '../text.ts';
import type { Agent } from './agent.ts';

/** A file's content, by its digest. `Catalog.read` gives the bytes. */
export interface FileRef {
  digest: string;
  bytes: number;
  executable?: boolean;
}

/** What must hold before an entry can be used. Workers judge the variables; files are judged at loading. */
export interface EntryGates {
  requiredEnv: string[];
  requiredEnvAny: string[];
  missingFiles: string[];
}

/** What the planner and the router know of an entry. */
export interface CatalogEntry {
  id: string;
  /** Where it was defined, for messages: a path below its root, or `ConfigMap namespace/name/key`. */
  source: string;
  description: string;
  /** For the planner, in place of the description. */
  summary?: string;
  capabilities?: string;
  goodFor?: string;
  plannerHint?: string;
  keywords: string[];
  gates: EntryGates;
}

export interface Skill extends CatalogEntry {
  format: 'entry' | 'SKILL.md';
  /** Layer 1, as UTF-8 text without frontmatter. */
  body: FileRef;
  /** Changes with the body, the injection settings or any file of the skill's own. */
  digest: string;
  inject: { target: 'task' | 'backstory' | 'both'; heading: string; maxChars?: number };
  /** False keeps it from the router, the planner and the model's list. */
  modelInvocable: boolean;
  allowedTools: string[];
  /** The key in `Catalog.libraries` of the root that it came from. */
  library: string;
  /** Its folder in that library, with `/` between names; empty for the root; absent where it has none. */
  folder?: string;
  /** The library paths of its own files: those in its folder, less any skill inside it. `SKILL.md` reads as `body`. */
  files: string[];
  /** The library paths outside its folder that it may read: the nearest `_shared/`, and what its files name. */
  sharedFiles: string[];
  /** The library path of the nearest `_shared` folder. */
  sharedFolder?: string;
  /** The name of the plugin that it is part of. It can then also be named as `PLUGIN:ID`. */
  plugin?: string;
  /** The library path of its plugin, where it names files from there. Its files then keep their layout on disk. */
  pluginRoot?: string;
  /** Says which other definitions have its id, for a run that uses it. */
  duplicates?: string;
  /** Paths that its files name and that a step will not have, as they are written. */
  missingPaths?: string[];
}

/** `PLUGIN:ID`, or the id of a skill that is in no plugin. */
export function qualifySkillId({ id, plugin }: Pick<Skill, 'id' | 'plugin'>): string {
  return plugin === undefined || id.startsWith(`${plugin}:`) ? id : `${plugin}:${id}`;
}

/** A plugin's skill whose plain id another skill has. */
export function withQualifiedId<T extends Pick<Skill, 'id' | 'plugin' | 'inject'>>(skill: T): T {
  const id = qualifySkillId(skill);
  const heading = skill.inject.heading === defaultHeading(skill.id) ? defaultHeading(id) : skill.inject.heading;
  return { ...skill, id, inject: { ...skill.inject, heading } };
}

export function defaultHeading(id: string): string {
  return `## ${id} (skill)`;
}

/** The skill with this id, or the one that `PLUGIN:ID` names. */
export function findSkill({ skills }: Pick<Catalog, 'skills'>, name: string): Skill | undefined {
  const plain = skills.get(name.slice(name.indexOf(':') + 1));
  return skills.get(name) ?? (plain && qualifySkillId(plain) === name ? plain : undefined);
}

/** How an MCP server is reached. Each `${VAR}` is still in place: the worker fills it when the step runs. */
export type McpTransport =
  | { kind: 'stdio'; command: string; args: string[]; env: Record<string, string> }
  | { kind: 'http'; url: string; headers: Record<string, string> };

export interface McpServer extends CatalogEntry {
  transport: McpTransport;
}

/** The files of one root, by their path in it. */
export type SkillLibrary = ReadonlyMap<string, FileRef>;

/** One root, or several laid over each other. */
export interface Catalog {
  skills: ReadonlyMap<string, Skill>;
  agents: ReadonlyMap<string, CatalogAgent>;
  mcpServers: ReadonlyMap<string, McpServer>;
  /** What the planner is told of the built-in tools. A step may name one that has no entry. */
  tools: ReadonlyMap<string, CatalogEntry>;
  libraries: ReadonlyMap<string, SkillLibrary>;
  /** What could not be loaded, or was loaded with a doubt. One bad file hides no other. */
  problems: readonly Diagnostic[];
  /** Throws where the content is not at hand, as in a pod that mounts other parts. */
  read(file: FileRef): Uint8Array;
  /** The file as a pack stores it, where it came from one. Packing it again is then a copy. */
  readStored?(file: FileRef): Uint8Array | undefined;
}

export interface CatalogAgent extends Agent {
  /** Shown by a run that uses this agent, such as a setting that Skillwave ignores. */
  warnings?: string[];
}

export function readCatalogText(catalog: Catalog, file: FileRef): string {
  return new TextDecoder().decode(catalog.read(file));
}

/** Every file that these skills can read, bodies included. One that several share comes once for each. */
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

/** `3 skills, 1 agent and 2 MCP servers`. */
export function describeCatalogContents({ skills, agents, mcpServers, tools }: Catalog): string {
  const parts = [
    formatCount(skills.size, 'skill'),
    formatCount(agents.size, 'agent'),
    ...(mcpServers.size > 0 ? [formatCount(mcpServers.size, 'MCP server')] : []),
    ...(tools.size > 0 ? [formatCount(tools.size, 'tool')] : []),
  ];
  return `${parts.slice(0, -1).join(', ')} and ${parts.at(-1)}`;
}

/** What an entry lacks here, as phrases such as "the variable X". Empty where it can be used. */
export function findUnmetGates(entry: CatalogEntry, env: Environment): string[] {
  const { requiredEnv, requiredEnvAny, missingFiles } = entry.gates;
  const isSet = (name: string): boolean => Object.hasOwn(env, name) && getFirstEnv(env, name) !== undefined;
  const missing = requiredEnv.filter((name) => !isSet(name)).map((name) => `the variable ${name}`);
  if (requiredEnvAny.length > 0 && !requiredEnvAny.some(isSet)) {
    missing.push(`${requiredEnvAny.length > 1 ? 'one of the variables' : 'the variable'} ${requiredEnvAny.join(', ')}`);
  }
  return [...missing, ...missingFiles.map((file) => `the file ${file}`)];
}
