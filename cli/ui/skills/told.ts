import type { Catalog } from '../../../core/catalog/catalog.ts';
import { agentLayer, mergeCatalogs } from '../../../core/catalog/layers.ts';
import type { Environment } from '../../../core/environment.ts';
import { objectDocument } from '../../../core/input/document.ts';
import { warningAt } from '../../../core/input/problem.ts';
import { defineDocument } from '../../../core/workflow/definition.ts';
import { API_VERSION } from '../../../core/workflow/manifest.ts';
import { materialize } from '../../../core/workflow/materialize.ts';
import { previewStep } from '../../../core/workflow/preview.ts';
import type { SkillPreview } from '../api.ts';

const TASK = "(The step's own task stands here.)";

/** What a step that names only this skill is told, composed as a worker does. Its gates are taken as met. */
export function toldOf(from: Catalog, id: string, env: Environment): Pick<SkillPreview, 'prompt' | 'problems'> {
  const skill = from.skills.get(id);
  if (!skill) return { problems: [] };
  const open = { ...skill, gates: { requiredEnv: [], requiredEnvAny: [], missingFiles: [] } };
  const catalog = mergeCatalogs([
    { ...from, skills: new Map([[id, open]]), problems: [] },
    agentLayer([{ id: 'preview', type: 'echo' }]),
  ]);
  const spec = { steps: [{ id: 'preview', agent: 'preview', skills: [id], description: TASK }] };
  const document = objectDocument({ apiVersion: API_VERSION, kind: 'Workflow', metadata: { name: 'preview' }, spec });
  const [step] = materialize(defineDocument(document, 'preview').definition, catalog).steps;
  const preview = step && previewStep(step, { catalog, inputs: {}, env });
  if (!preview || !('prompt' in preview)) throw new Error(`no prompt could be composed with the skill "${id}"`);
  const { prompt, warnings } = preview;
  const problems = warnings.map((warning) => warningAt({ path: skill.source }, warning));
  return { prompt: [prompt.system, prompt.user].filter(Boolean).join('\n\n'), problems };
}
