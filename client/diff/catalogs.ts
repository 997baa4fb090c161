// Compares the catalogs that two runs pinned, limited to what their steps use.
import { isUtf8 } from 'node:buffer';
import { stringify } from 'yaml';
import type { Catalog, FileRef, Skill } from '../../core/catalog/catalog.ts';
import { listRequiredParts } from '../../core/catalog/pin.ts';
import { listSkillResources } from '../../core/catalog/skill-files.ts';
import { getErrorMessage } from '../../core/parse/diagnostics.ts';
import type { Run } from '../../core/run/run.ts';
import { endSentence } from '../text.ts';
import { hasBoth, mapBoth, readBoth, type BeforeAfter, type NamedDiffs, type SkillChange } from './comparison.ts';
import { listStepSkills, type RunPair } from './sides.ts';
import { diffNamed, diffTexts, noteOnlyDiff } from './text-diff.ts';

const BODY = '(body)';
const SETTINGS = '(settings)';

export interface CatalogChanges {
  skills: SkillChange[];
  agents: NamedDiffs;
  /** Every changed agent, including those that `agents` omits. */
  changedAgents: ReadonlySet<string>;
  warnings: string[];
}

export const toSortedYaml = (value: unknown): string => stringify(value, { lineWidth: 0, sortMapEntries: true });

export async function compareCatalogs(runs: RunPair): Promise<CatalogChanges> {
  const users = mapBoth(runs, ({ reader }) => findSkillUsers(reader.run));
  const ids = [...new Set([...users.before.keys(), ...users.after.keys()])].sort();
  const shared = ids.filter((id) => users.before.has(id) && users.after.has(id));
  const reading = readChanges(runs, shared).catch((error: unknown) => compareVersions(runs, shared, error));
  const { edited, ...rest } = await reading;
  const skills = ids.flatMap((id): SkillChange | [] => {
    const [before, after] = [users.before.get(id), users.after.get(id)];
    const steps = [...(after ?? before ?? [])];
    if (!before || !after) return { id, change: after ? 'Added' : 'Removed', steps, files: null };
    return edited.has(id) ? { id, change: 'Changed', steps, files: edited.get(id) ?? null } : [];
  });
  return { skills, ...rest };
}

/** Maps each skill to the steps that are given it or may load it. */
function findSkillUsers({ steps }: Run): Map<string, Set<string>> {
  const users = new Map<string, Set<string>>();
  for (const state of steps.values()) {
    const { step, item } = state;
    for (const id of [...listStepSkills(state), ...step.spec.skillsOnDemand])
      users.set(id, (users.get(id) ?? new Set<string>()).add((item?.of.step ?? step).spec.id));
  }
  return users;
}

type CatalogEdits = Omit<CatalogChanges, 'skills'> & { edited: Map<string, NamedDiffs | null> };

const noAgents = (): NamedDiffs => ({ diffs: [], more: 0 });
const noEdits = (): CatalogEdits => ({ edited: new Map(), agents: noAgents(), changedAgents: new Set(), warnings: [] });

async function readChanges(runs: RunPair, ids: readonly string[]): Promise<CatalogEdits> {
  if (runs.before.reader.run.pin?.digest === runs.after.reader.run.pin?.digest) return noEdits();
  const catalogs = await readBoth(runs, async ({ reader: { stored, run } }) => {
    return run.pin && stored.catalogs.open(run.pin, listRequiredParts(run.pin, ids));
  });
  if (!hasBoth(catalogs)) return noEdits();
  const shown = new Map<string, string>();
  const edits = ids.map((id) => [id, diffSkill(catalogs, id, shown)] as const);
  const edited = new Map(edits.filter(([, { diffs }]) => diffs.length > 0));
  return { edited, ...diffAgents(catalogs, runs.after.reader.run), warnings: [] };
}

/** Compares the agents that exist in both catalogs and that the later run's steps use. */
function diffAgents(catalogs: BeforeAfter<Catalog>, { steps }: Run): Pick<CatalogEdits, 'agents' | 'changedAgents'> {
  const named = new Set([...steps.values()].flatMap(({ step: { spec } }) => [spec.agent ?? '', spec.reviewer ?? '']));
  const ids = [...named].filter((id) => catalogs.before.agents.has(id) && catalogs.after.agents.has(id));
  const texts = mapBoth(catalogs, ({ agents }) => new Map(ids.map((id) => [id, toSortedYaml(agents.get(id))])));
  const changed = ids.filter((id) => texts.before.get(id) !== texts.after.get(id));
  return { agents: diffNamed(texts), changedAgents: new Set(changed) };
}

/** The fallback for unreadable catalogs: the logs still record each skill's version. */
function compareVersions(runs: RunPair, ids: readonly string[], error: unknown): CatalogEdits {
  const { before, after } = mapBoth(runs, ({ reader }) => new Map(reader.run.pin?.versions));
  const edited = ids.filter((id) => before.has(id) && after.has(id) && before.get(id) !== after.get(id));
  const why = endSentence(getErrorMessage(error));
  const warning = `A pinned catalog can't be read, so agents, shared files and the text of skills are not compared. A step's prompt shows what it was given. ${why}`;
  return { ...noEdits(), edited: new Map(edited.map((id) => [id, null])), warnings: [warning] };
}

/** `shown` holds the edits already shown for another skill, since skills can share a file. */
function diffSkill(catalogs: BeforeAfter<Catalog>, id: string, shown: Map<string, string>): NamedDiffs {
  const files = mapBoth(catalogs, (catalog) => listSkillFiles(catalog, catalog.skills.get(id)));
  const contents = mapBoth(files, (each) => new Map([...each].map(([name, file]) => [name, getFileVersion(file)])));
  return diffNamed(contents, (versions, name) => {
    if (name === SETTINGS) return diffTexts(versions);
    const key = JSON.stringify([name, versions]);
    if (shown.has(key)) return noteOnlyDiff(`The same change as in the skill ${shown.get(key)}.`);
    shown.set(key, id);
    const { before, after } = mapBoth(files, (each, side) => readFileText(catalogs[side], each.get(name)));
    if (before === null || after === null) return noteOnlyDiff('It is a binary file.');
    const modeOnly = before && after ? noteOnlyDiff('Only whether it is executable differs.') : null;
    return diffTexts({ before, after }) ?? modeOnly;
  });
}

const getFileVersion = (file: FileRef | string): string =>
  typeof file === 'string' ? file : `${file.digest} ${file.executable}`;

function listSkillFiles(catalog: Catalog, skill: Skill | undefined): Map<string, FileRef | string> {
  if (!skill) return new Map();
  const { description, inject, gates, allowedTools, modelInvocable, body } = skill;
  return new Map<string, FileRef | string>([
    [BODY, body],
    [SETTINGS, toSortedYaml({ description, inject, gates, allowedTools, modelInvocable })],
    ...listSkillResources(catalog, skill).map(({ name, ref }) => [name, ref] as const),
  ]);
}

/** Returns null for a binary file. */
function readFileText(catalog: Catalog, file: FileRef | string | undefined): string | null | undefined {
  if (typeof file !== 'object') return file;
  const bytes = catalog.read(file);
  return isUtf8(bytes) && !bytes.includes(0) ? Buffer.from(bytes).toString() : null;
}
