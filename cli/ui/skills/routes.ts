import { Hono } from 'hono';
import type { Context } from 'hono';
import { z } from 'zod';
import { readText } from '../../../core/catalog/catalog.ts';
import { notLoadedEntry } from '../../../core/catalog/load/fields.ts';
import { loadTree } from '../../../core/catalog/load/load.ts';
import { errorAt } from '../../../core/input/problem.ts';
import { predictRouting } from '../../../core/routing/outcome.ts';
import type { SkillPreview } from '../api.ts';
import { Refusal } from '../refusal.ts';
import { bodyOf } from '../request.ts';
import { deleteSkill, planDeletion } from './delete.ts';
import { findingsOf, listOf, notLoadedRow } from './describe.ts';
import { create, pathOfNew, restore, update } from './edit.ts';
import { filesBySkill, readFile, withFile } from './files.ts';
import { isFolder, merged } from './layer.ts';
import type { Folder, Layer, SkillSource, Stack } from './layer.ts';
import { findSkill, ListedFiles, requireSkill } from './locate.ts';
import type { SkillFiles } from './locate.ts';
import { toldOf } from './told.ts';
import type { OpenedSkill, Routing } from './types.ts';

const draft = { path: z.string().optional(), override: z.boolean().optional() };
const editSchema = z.strictObject({
  ...draft,
  content: z.string(),
  version: z.string().optional(),
  restore: z.boolean().optional(),
});
const previewSchema = z.strictObject({ ...draft, content: z.string().optional() });
const deletionSchema = z.strictObject({
  files: z.array(z.strictObject({ path: z.string(), version: z.string() })).optional(),
});

type Draft = z.infer<typeof previewSchema>;

/** What one request works with. */
interface Scope {
  stack: Stack;
  source: SkillSource;
  listed: ListedFiles;
}

export function skillRoutes(source: SkillSource): Hono {
  const app = new Hono();
  const listed = new ListedFiles();
  const load = async (): Promise<Scope> => ({ stack: await source.load(), source, listed });
  const answer = (c: Context, detail: OpenedSkill, status: 200 | 201): Response =>
    c.json(detail, status, { etag: `"${detail.version}"` });

  app.get('/skills', async (c) => c.json(listOf(await source.load(), source)));
  app.get('/skills/:name', async (c) =>
    answer(c, detailOf(await load(), c.req.param('name'), c.req.query('path')), 200),
  );
  app.put('/skills/:name', async (c) => {
    const id = c.req.param('name');
    const edit = await bodyOf(c, editSchema);
    const { content, version = ifMatch(c) } = edit;
    const { folder, path, isNew } = targetOf(await load(), id, edit);
    if (isNew && version !== undefined) throw new Refusal(409, `"${id}" has been deleted since it was read.`);
    if (isNew) create(folder, id, path, content);
    else if (edit.restore) restore(folder, { id, path, content });
    else update(folder, { id, path, content }, version);
    const scope = await load();
    const written = scope.stack.layers.find(({ dir }) => dir === folder.dir) ?? folder;
    listed.add({ id, layer: folder, files: [path], sharedFiles: [] });
    return answer(c, detailOf(scope, idAfterWrite(written, id, path), path), isNew || edit.restore ? 201 : 200);
  });
  app.get('/skills/:name/deletion', async (c) => {
    const id = c.req.param('name');
    return c.json(planDeletion(deletable(await load(), id).layer, id));
  });
  app.delete('/skills/:name', async (c) => {
    const id = c.req.param('name');
    const { files } = await bodyOf(c, deletionSchema);
    const { layer, files: own } = deletable(await load(), id);
    const version = c.req.query('version') ?? ifMatch(c);
    const versions = new Map<string, string | undefined>(files?.map((file) => [file.path, file.version]));
    if (!files && version !== undefined) {
      // A version comes from a read, and the files that were added after it have not been seen.
      const seen = listed.pathsOf(id);
      for (const path of seen.length > 0 ? seen : own) versions.set(path, undefined);
    }
    if (version !== undefined) versions.set(own[0] ?? '', version);
    return c.json({ deleted: deleteSkill(layer, id, files || version !== undefined ? versions : undefined) });
  });
  app.post('/skills/:name/preview', async (c) => {
    const edit = await bodyOf(c, previewSchema);
    return c.json(previewOf(await load(), c.req.param('name'), edit));
  });
  app.post('/route', async (c) => {
    const { task } = await bodyOf(c, z.strictObject({ task: z.string().trim().min(1) }));
    return c.json({ skills: predictRouting(merged(await source.load()), task, source.env) } satisfies Routing);
  });
  return app;
}

const ifMatch = (c: Context): string | undefined => c.req.header('if-match')?.replaceAll('"', '');

function deletable({ stack, source }: Scope, id: string): SkillFiles & { layer: Folder } {
  const { layer, ...skill } = requireSkill(stack, id);
  if (!isFolder(layer)) throw new Refusal(403, source.readOnly);
  if (skill.errors)
    throw new Refusal(409, `"${id}" does not load, so its files are not known. Fix it, or delete them by hand.`);
  return { ...skill, layer };
}

/** A file that did not load is known by its folder or its path, and may define another id once it loads. */
function idAfterWrite(layer: Layer, id: string, path: string): string {
  if (layer.catalog.skills.has(id)) return id;
  return [...filesBySkill(layer)].find(([, files]) => files.includes(path))?.[0] ?? id;
}

function detailOf({ stack, source, listed }: Scope, id: string, wanted: string | undefined): OpenedSkill {
  const found = listed.locate(stack, id, wanted);
  const { layer, path, files, sharedFiles, errors } = found;
  const file = readFile(
    layer,
    id,
    path,
    errors?.some((error) => error.path === path),
  );
  listed.add(found);
  const skill = errors ? undefined : layer.catalog.skills.get(id);
  const row = skill && listOf(stack, source, id).skills[0];
  const body = skill ? readText(layer.catalog, skill.body) : '';
  return { ...(row ?? notLoadedRow(found)), ...file, loads: row !== undefined, files, sharedFiles, path, body };
}

/** The file that an edit is for: one of the skill's, or a new one in the top folder. */
function targetOf(
  { stack, source: { readOnly }, listed }: Scope,
  id: string,
  { path, override }: Draft,
): { folder: Folder; path: string; isNew: boolean } {
  const layer = findSkill(stack, id)?.layer;
  if (isFolder(layer) || (path !== undefined && listed.pathsOf(id).includes(path))) {
    const found = listed.locate(stack, id, path);
    if (isFolder(found.layer)) return { folder: found.layer, path: found.path, isNew: false };
  }
  const folder = stack.layers.at(-1);
  if (!isFolder(folder)) throw new Refusal(403, readOnly);
  if (layer && !override)
    throw new Refusal(403, `"${id}" is in the layer ${layer.name}, which is read-only. Override it in ${folder.dir}.`);
  if (path !== undefined) throw new Refusal(400, 'body.path: a new skill is one SKILL.md, so leave the path out.');
  return { folder, path: pathOfNew(folder, id, layer !== undefined), isNew: true };
}

/** The skill as it is or, with `content`, as it would be. Nothing is written. */
function previewOf(scope: Scope, wanted: string, edit: Draft): SkillPreview {
  const { stack, source } = scope;
  const { content } = edit;
  const target = content === undefined ? undefined : { ...targetOf(scope, wanted, edit), content };
  const stored = target?.folder ?? requireSkill(stack, wanted).layer;
  const tree = target && withFile(target.folder.tree, target.path, target.content);
  const layer = tree ? { ...stored, tree, catalog: loadTree(tree) } : stored;
  const mayRename = target && !target.isNew && !stored.catalog.skills.has(wanted);
  const id = mayRename ? idAfterWrite(layer, wanted, target.path) : wanted;
  const findings = findingsOf(layer, stack.layers.slice(0, stack.layers.indexOf(stored)), id);
  if (!layer.catalog.skills.has(id)) {
    const problems = findings.rest.filter((it) => it.path === target?.path || notLoadedEntry(it)?.id === id);
    const renamed = errorAt(
      { path: target?.path ?? id },
      `it no longer defines "${id}". Keep the name in the text as it is.`,
    );
    return { problems: problems.length > 0 ? problems : [renamed] };
  }
  const { tokens, problems } = findings.of(id);
  const told = toldOf(layer.catalog, id, source.env ?? {});
  return { prompt: told.prompt, tokens, problems: [...problems, ...told.problems] };
}
