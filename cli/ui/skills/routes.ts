import { Hono } from 'hono';
import type { Context } from 'hono';
import { z } from 'zod';
import { readText } from '../../../core/catalog/catalog.ts';
import { loadTree } from '../../../core/catalog/load/load.ts';
import { didYouMean, errorAt } from '../../../core/input/problem.ts';
import { createRouter } from '../../../core/routing/router.ts';
import type { Routed, SkillDetail, SkillPreview } from '../api.ts';
import { Refusal } from '../refusal.ts';
import { bodyOf } from '../request.ts';
import { findingsOf, listOf } from './describe.ts';
import { create, isFolder, pathOfNew, remove, update } from './edit.ts';
import type { Folder } from './edit.ts';
import { openFile, withFile } from './files.ts';
import { layerOf, merged } from './layer.ts';
import type { Layer, SkillSource, Stack } from './layer.ts';
import { toldOf } from './told.ts';

const draft = { path: z.string().optional(), override: z.boolean().optional() };
const editSchema = z.strictObject({ ...draft, content: z.string(), version: z.string().optional() });
const previewSchema = z.strictObject({ ...draft, content: z.string().optional() });

type Draft = z.infer<typeof previewSchema>;

export function skillRoutes(source: SkillSource): Hono {
  const app = new Hono();
  const answer = async (c: Context, id: string, path: string | undefined, status: 200 | 201): Promise<Response> => {
    const detail = detailOf(await source.load(), source, id, path);
    return c.json(detail, status, { etag: `"${detail.version}"` });
  };

  app.get('/skills', async (c) => c.json(listOf(await source.load(), source)));
  app.get('/skills/:name', (c) => answer(c, c.req.param('name'), c.req.query('path'), 200));
  app.put('/skills/:name', async (c) => {
    const id = c.req.param('name');
    const edit = await bodyOf(c, editSchema);
    const version = edit.version ?? ifMatch(c);
    const { folder, path, isNew } = targetOf(await source.load(), source, id, edit);
    if (isNew && version !== undefined) throw new Refusal(409, `"${id}" has been deleted since it was read.`);
    if (isNew) create(folder, id, path, edit.content);
    else update(folder, id, { ...edit, version });
    return answer(c, id, isNew ? undefined : edit.path, isNew ? 201 : 200);
  });
  app.delete('/skills/:name', async (c) => {
    const id = c.req.param('name');
    const layer = found(await source.load(), id);
    if (!isFolder(layer)) throw new Refusal(403, source.readOnly);
    return c.json({ deleted: remove(layer, id, c.req.query('version') ?? ifMatch(c)) });
  });
  app.post('/skills/:name/preview', async (c) => {
    const edit = await bodyOf(c, previewSchema);
    return c.json(previewOf(await source.load(), source, c.req.param('name'), edit));
  });
  app.post('/route', async (c) => {
    const { task } = await bodyOf(c, z.strictObject({ task: z.string().trim().min(1) }));
    const router = createRouter(merged(await source.load()));
    const chosen = new Set(router.choose(task).map(({ id }) => id));
    return c.json({ skills: router.route(task).map((it) => ({ ...it, chosen: chosen.has(it.id) })) } satisfies Routed);
  });
  return app;
}

const ifMatch = (c: Context): string | undefined => c.req.header('if-match')?.replaceAll('"', '');

function found(stack: Stack, id: string): Layer {
  const layer = layerOf(stack, id);
  if (layer) return layer;
  throw new Refusal(404, `There is no skill "${id}".${didYouMean(id, merged(stack).skills.keys())}`);
}

function detailOf(stack: Stack, source: SkillSource, id: string, path: string | undefined): SkillDetail {
  const layer = found(stack, id);
  const skill = layer.catalog.skills.get(id);
  const [row] = listOf(stack, source, id).skills;
  if (!skill || !row) throw new Error(`the list lacks the skill "${id}"`);
  return { ...row, ...openFile(layer, id, path), body: readText(layer.catalog, skill.body) };
}

/** The file that an edit is for: one of the skill's own, or a new one in the top folder. */
function targetOf(
  stack: Stack,
  { readOnly }: SkillSource,
  id: string,
  { path, override }: Draft,
): { folder: Folder; path: string; isNew: boolean } {
  const layer = layerOf(stack, id);
  if (isFolder(layer)) return { folder: layer, path: openFile(layer, id, path).path, isNew: false };
  const folder = stack.layers.at(-1);
  if (!isFolder(folder)) throw new Refusal(403, readOnly);
  if (layer && !override)
    throw new Refusal(403, `"${id}" is in the layer ${layer.name}, which is read-only. Override it in ${folder.dir}.`);
  if (path !== undefined) throw new Refusal(400, 'body.path: a new skill is one SKILL.md, so leave the path out.');
  return { folder, path: pathOfNew(folder, id, layer !== undefined), isNew: true };
}

/** The skill as it is or, with `content`, as it would be. Nothing is written. */
function previewOf(stack: Stack, source: SkillSource, id: string, edit: Draft): SkillPreview {
  const { content } = edit;
  let layer: Layer;
  let path: string | undefined;
  if (content === undefined) layer = found(stack, id);
  else {
    const target = targetOf(stack, source, id, edit);
    const tree = withFile(target.folder.tree, (path = target.path), content);
    layer = { ...target.folder, tree, catalog: loadTree(tree) };
  }
  const findings = findingsOf(layer, id);
  if (!layer.catalog.skills.has(id)) {
    const problems = findings.rest.filter((problem) => problem.path === path);
    const renamed = errorAt({ path: path ?? id }, `it no longer defines "${id}". Keep the name in the text as it is.`);
    return { problems: problems.length > 0 ? problems : [renamed] };
  }
  const { tokens, problems } = findings.of(id);
  const told = toldOf(layer.catalog, id, source.env ?? {});
  return { prompt: told.prompt, tokens, problems: [...problems, ...told.problems] };
}
