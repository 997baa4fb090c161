import { z } from 'zod';
import { workflowSchema } from './manifest.ts';
import { workflowTemplateSchema } from './template.ts';

/** The JSON Schema of a Workflow or a WorkflowTemplate, in the draft that editors know. */
export function editorSchema(): object {
  const either = z.discriminatedUnion('kind', [workflowSchema, workflowTemplateSchema]);
  return z.toJSONSchema(either, { io: 'input', target: 'draft-7' });
}
