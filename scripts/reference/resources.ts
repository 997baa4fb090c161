import { runCommandSchema, templateStatusSchema, workflowStatusSchema } from '../../core/api/crds/schemas.ts';
import { workflowSpecSchema } from '../../core/api/manifest.ts';
import { templateSpecSchema } from '../../core/api/template.ts';
import { fieldsOf, fieldTable } from './fields.ts';
import { page } from './markdown.ts';

export function workflowReference(): string {
  const fields = fieldsOf(workflowSpecSchema);
  const added = fieldsOf(templateSpecSchema).filter(({ path }) => !fields.some((field) => field.path === path));
  const elsewhere = {
    steps: 'list of [step](#step)',
    defaults: '[step](#step), without `id`',
    agents: 'list of [agent](#agent)',
    mcpProviders: 'list of [MCP server](#mcp-server)',
  };
  return page('Fields of a workflow', 'core/api/manifest.ts', [
    'A manifest has `apiVersion: skillwave.dev/v1alpha1`, the `kind` Workflow (`swf`) or WorkflowTemplate (`swft`), ' +
      '`metadata` with a `name` or `generateName`, and a `spec`. An unknown field is refused. ' +
      '[Workflows](../workflows.md) says how the fields work together.',
    '## Spec',
    'It has exactly one of `steps`, `source`, `goal` and `templateRef`.',
    fieldTable(fields, { elsewhere }),
    '## Step',
    'A field that is absent inherits from `defaults`. A list that is given replaces the default, so `[]` means none. ' +
      'A duration needs a unit (`ms`, `s`, `m`, `h`, `d`), and is at most `24d`.',
    fieldTable(fields, { below: 'steps' }),
    '## Agent',
    '[Models](../models.md) has the types, their keys and addresses, and prices.',
    fieldTable(fields, { below: 'agents' }),
    '## MCP server',
    'It has exactly one of `stdio` and `streamableHttp`. See [MCP servers](../tools.md#mcp-servers).',
    fieldTable(fields, { below: 'mcpProviders' }),
    '## WorkflowTemplate',
    "Its `spec` is a Workflow's without `templateRef`, and with these. See [Templates](../gitops.md#templates).",
    fieldTable(added),
  ]);
}

export function statusReference(): string {
  return page('Status and RunCommand', 'core/api/crds/schemas.ts', [
    "## A Workflow's status",
    'It is a summary of a fixed size. [Concepts](../concepts.md#phases-and-health) has the phases and healths.',
    fieldTable(fieldsOf(workflowStatusSchema), { isRead: true }),
    "## A WorkflowTemplate's status",
    'See [Schedules](../gitops.md#schedules).',
    fieldTable(fieldsOf(templateStatusSchema), { isRead: true }),
    '## RunCommand',
    '`skillwave approve` and its kin create one. See [Commands by hand](../install.md#commands-by-hand).',
    fieldTable(fieldsOf(runCommandSchema.shape.spec)),
    'The controller writes its `status`:',
    fieldTable(fieldsOf(runCommandSchema.shape.status), { isRead: true }),
  ]);
}
