import { Hono, type Context } from 'hono';
import { z } from 'zod';
import { readCatalogText } from '../../core/catalog/catalog.ts';
import { parseNotLoaded } from '../../core/catalog/errors.ts';
import { loadCatalogTree } from '../../core/catalog/load/load.ts';
import { errorAt } from '../../core/parse/diagnostics.ts';
import { predictRouting } from '../../core/routing/router.ts';
import { HttpError, parseRequestBody } from '../api/request.ts';
import type { RoutingResponse, SkillDetail, SkillPreview } from '../api/responses.ts';
import { buildNotLoadedRow, buildSkillList, collectFindings, composeSkillPrompt } from '../skills/describe.ts';
import {
  createSkillFile,
  deleteSkill,
  getNewSkillPath,
  planDeletion,
  restoreSkillFile,
  updateSkillFile,
} from '../skills/edit.ts';
import {
  findSkillInStack,
  ListedFiles,
  listFilesBySkill,
  readSkillSourceFile,
  requireSkillInStack,
  withWrittenFile,
  type LocatedSkill,
} from '../skills/files.ts';
import {
  isEditableLayer,
  mergeLayers,
  type EditableLayer,
  type LayerStack,
  type SkillLayer,
  type SkillSource,
} from '../skills/source.ts';

const previewSchema = z.strictObject({ path: z.string(), override: z.boolean(), content: z.string() }).partial();
const editSchema = previewSchema.extend({
  content: z.string(),
  version: z.string().optional(),
  restore: z.boolean().optional(),
});
const fileVersionSchema = z.strictObject({ path: z.string(), version: z.string() });
const deletionSchema = z.strictObject({ files: z.array(fileVersionSchema).optional() });

type SkillEdit = z.infer<typeof previewSchema>;
type EditTarget = { folder: EditableLayer; path: string; isNew: boolean };

interface RequestScope {
  stack: LayerStack;
  source: SkillSource;
  listed: ListedFiles;
}

export function createSkillRoutes(source: SkillSource): Hono {
  const app = new Hono();
  const listed = new ListedFiles();
  const load = async (): Promise<RequestScope> => ({ stack: await source.load(), source, listed });
  const respond = (c: Context, detail: SkillDetail, status: 200 | 201 = 200): Response =>
    c.json(detail, status, { etag: `"${detail.version}"` });

  app.get('/skills', async (c) => c.json(buildSkillList(await source.load(), source)));
  app.get('/skills/:name', async (c) => respond(c, openSkill(await load(), c.req.param('name'), c.req.query('path'))));
  app.put('/skills/:name', async (c) => {
    const id = c.req.param('name');
    const edit = await parseRequestBody(c, editSchema);
    const { content, version = getIfMatch(c) } = edit;
    const { folder, path, isNew } = resolveEditTarget(await load(), id, edit);
    if (isNew && version !== undefined) throw new HttpError(409, `"${id}" has been deleted since it was read.`);
    if (isNew) createSkillFile(folder, id, path, content);
    else if (edit.restore) restoreSkillFile(folder, { id, path, content });
    else updateSkillFile(folder, { id, path, content }, version);
    const scope = await load();
    const written = scope.stack.layers.find(({ dir }) => dir === folder.dir) ?? folder;
    listed.add({ id, layer: folder, files: [path], sharedFiles: [] });
    return respond(c, openSkill(scope, findIdAfterWrite(written, id, path), path), isNew || edit.restore ? 201 : 200);
  });
  app.get('/skills/:name/deletion', async (c) => {
    const id = c.req.param('name');
    return c.json(planDeletion(requireDeletable(await load(), id).layer, id));
  });
  app.delete('/skills/:name', async (c) => {
    const id = c.req.param('name');
    const { files } = await parseRequestBody(c, deletionSchema);
    const { layer, files: own } = requireDeletable(await load(), id);
    const version = c.req.query('version') ?? getIfMatch(c);
    const versions = new Map<string, string | undefined>(files?.map((file) => [file.path, file.version]));
    if (!files && version !== undefined) {
      // The version comes from a read, so the client has not seen files that were added since.
      const seen = listed.getPaths(id);
      for (const path of seen.length > 0 ? seen : own) versions.set(path, undefined);
    }
    if (version !== undefined) versions.set(own[0] ?? '', version);
    return c.json({ deleted: deleteSkill(layer, id, files || version !== undefined ? versions : undefined) });
  });
  app.post('/skills/:name/preview', async (c) => {
    const edit = await parseRequestBody(c, previewSchema);
    return c.json(previewSkill(await load(), c.req.param('name'), edit));
  });
  app.post('/route', async (c) => {
    const { task } = await parseRequestBody(c, z.strictObject({ task: z.string().trim().min(1) }));
    const skills = predictRouting(mergeLayers(await source.load()), task, source.env);
    return c.json({ skills } satisfies RoutingResponse);
  });
  return app;
}

const getIfMatch = (c: Context): string | undefined => c.req.header('if-match')?.replaceAll('"', '');

function requireDeletable({ stack, source }: RequestScope, id: string): LocatedSkill & { layer: EditableLayer } {
  const { layer, ...skill } = requireSkillInStack(stack, id);
  if (!isEditableLayer(layer)) throw new HttpError(403, source.readOnly);
  if (skill.errors)
    throw new HttpError(409, `"${id}" does not load, so its files are not known. Fix it, or delete them by hand.`);
  return { ...skill, layer };
}

/** A file that failed to load is identified by its folder or path, and may define a different id once it loads. */
function findIdAfterWrite(layer: SkillLayer, id: string, path: string): string {
  if (layer.catalog.skills.has(id)) return id;
  return [...listFilesBySkill(layer)].find(([, files]) => files.includes(path))?.[0] ?? id;
}

function openSkill({ stack, source, listed }: RequestScope, id: string, wanted: string | undefined): SkillDetail {
  const found = listed.locate(stack, id, wanted);
  const { layer, path, files, sharedFiles, errors } = found;
  const isBroken = errors?.some((error) => error.path === path);
  const file = readSkillSourceFile(found, path, isBroken);
  listed.add(found);
  const skill = errors ? undefined : layer.catalog.skills.get(id);
  const row = skill && buildSkillList(stack, source, id).skills[0];
  const body = skill ? readCatalogText(layer.catalog, skill.body) : '';
  return { ...(row ?? buildNotLoadedRow(found)), ...file, loads: row !== undefined, files, sharedFiles, path, body };
}

/** Resolves the file that an edit writes: one of the skill's files, or a new one in the top layer. */
function resolveEditTarget(scope: RequestScope, id: string, { path, override }: SkillEdit): EditTarget {
  const { stack, source, listed } = scope;
  const layer = findSkillInStack(stack, id)?.layer;
  if (isEditableLayer(layer) || (path !== undefined && listed.getPaths(id).includes(path))) {
    const found = listed.locate(stack, id, path);
    if (isEditableLayer(found.layer)) return { folder: found.layer, path: found.path, isNew: false };
  }
  const folder = stack.layers.at(-1);
  if (!isEditableLayer(folder)) throw new HttpError(403, source.readOnly);
  if (layer && !override)
    throw new HttpError(403, `"${id}" is in the read-only layer ${layer.name}. Override it in ${folder.dir}.`);
  if (path !== undefined) throw new HttpError(400, 'body.path: a new skill is one SKILL.md, so leave the path out.');
  return { folder, path: getNewSkillPath(folder, id, layer !== undefined), isNew: true };
}

/** Previews the stored skill or, with `content`, the edited one. Nothing is written. */
function previewSkill(scope: RequestScope, wanted: string, edit: SkillEdit): SkillPreview {
  const { stack, source } = scope;
  const { content } = edit;
  const target = content === undefined ? undefined : { ...resolveEditTarget(scope, wanted, edit), content };
  const stored = target?.folder ?? requireSkillInStack(stack, wanted).layer;
  const tree = target && withWrittenFile(target.folder.tree, target.path, target.content);
  const layer = tree ? { ...stored, tree, catalog: loadCatalogTree(tree) } : stored;
  const mayRename = target && !target.isNew && !stored.catalog.skills.has(wanted);
  const id = mayRename ? findIdAfterWrite(layer, wanted, target.path) : wanted;
  const findings = collectFindings(layer, stack.layers.slice(0, stack.layers.indexOf(stored)), id);
  if (!layer.catalog.skills.has(id)) {
    const problems = findings.rest.filter((it) => it.path === target?.path || parseNotLoaded(it)?.id === id);
    const renamed = `it no longer defines "${id}". Keep the name in the text as it is.`;
    return { problems: problems.length > 0 ? problems : [errorAt({ path: target?.path ?? id }, renamed)] };
  }
  const { tokens, problems } = findings.forSkill(id);
  const composed = composeSkillPrompt(layer.catalog, id, source.env ?? {});
  return { prompt: composed.prompt, tokens, problems: [...problems, ...composed.problems] };
}
