import { parse, stringify } from 'yaml';
import type { z } from 'zod';
import { runCommandSchema, templateStatusSchema, workflowStatusSchema } from '../../core/api/crds/schemas.ts';
import { workflowSpecSchema } from '../../core/api/manifest.ts';
import { templateSpecSchema } from '../../core/api/template.ts';
import { isRecord } from '../../core/parse/json.ts';
import { fieldTable, formatFieldType, listFields } from './fields.ts';
import { escapeMarkdown, generatedPage, inlineCode, markdownTable } from './markdown.ts';

export function buildWorkflowReference(): string {
  const fields = listFields(workflowSpecSchema);
  const added = listFields(templateSpecSchema).filter(({ path }) => !fields.some((field) => field.path === path));
  const elsewhere = {
    steps: 'list of [step](#step)',
    defaults: '[step](#step), without `id`',
    agents: 'list of [agent](#agent)',
    mcpProviders: 'list of [MCP server](#mcp-server)',
  };
  return generatedPage('Fields of a workflow', 'core/api/manifest.ts', [
    'A manifest has `apiVersion: skillwave.dev/v1alpha1`, the `kind` Workflow (`swf`) or WorkflowTemplate (`swft`), ' +
      '`metadata` with a `name` or `generateName`, and a `spec`. An unknown field is refused. ' +
      '[Workflows](../guides/workflows.md) says how the fields work together.',
    '## Spec',
    'It has exactly one of `steps`, `source`, `goal` and `templateRef`.',
    fieldTable(fields, { elsewhere }),
    '## Step',
    'A field that is absent inherits from `defaults`. A list that is given replaces the default, so `[]` means none. ' +
      'A duration needs a unit (`ms`, `s`, `m`, `h`, `d`), and is at most `24d`.',
    fieldTable(fields, { below: 'steps' }),
    '## Agent',
    '[Models](../guides/models.md) has the types, their keys and addresses, and prices.',
    fieldTable(fields, { below: 'agents' }),
    '## MCP server',
    'It has exactly one of `stdio` and `streamableHttp`. See [MCP servers](../guides/tools.md#mcp-servers).',
    fieldTable(fields, { below: 'mcpProviders' }),
    '## WorkflowTemplate',
    "Its `spec` is a Workflow's without `templateRef`, and with these. See [Templates](../operating/gitops.md#templates).",
    fieldTable(added),
  ]);
}

export function buildStatusReference(): string {
  return generatedPage('Status and RunCommand', 'core/api/crds/schemas.ts', [
    "## A Workflow's status",
    'It is a summary of a fixed size. [Concepts](../start/concepts.md#phases-and-health) has the phases and healths.',
    fieldTable(listFields(workflowStatusSchema), { isReadOnly: true }),
    "## A WorkflowTemplate's status",
    'See [Schedules](../operating/gitops.md#schedules).',
    fieldTable(listFields(templateStatusSchema), { isReadOnly: true }),
    '## RunCommand',
    '`skillwave approve` and similar commands create one. See [Deciding with kubectl](../guides/approvals.md#deciding-with-kubectl).',
    fieldTable(listFields(runCommandSchema.shape.spec)),
    'The controller writes its `status`:',
    fieldTable(listFields(runCommandSchema.shape.status), { isReadOnly: true }),
  ]);
}

function formatDefault(values: unknown, path: string): string {
  const value = path.split('.').reduce((parent, key) => (isRecord(parent) ? parent[key] : undefined), values);
  return value === undefined ? '' : inlineCode(stringify(value, { collectionStyle: 'flow', lineWidth: 0 }).trim());
}

/** `defaults` is the text of the chart's values.yaml. */
export function buildValuesReference(valuesSchema: z.ZodType, defaults: string): string {
  const values: unknown = parse(defaults);
  const rows = listFields(valuesSchema)
    .filter(({ hasFields, schema }) => !hasFields || schema.description)
    .map(({ path, schema, hasFields }) => [
      inlineCode(path),
      formatFieldType(schema),
      hasFields ? '' : formatDefault(values, path),
      escapeMarkdown(schema.description ?? ''),
    ]);
  return generatedPage('Values of the chart', 'scripts/chart-values.ts and charts/skillwave/values.yaml', [
    'Helm refuses a value that is not here. [Installing](../operating/install.md) has the steps.',
    markdownTable(['Value', 'Type', 'Default', 'Meaning'], rows),
  ]);
}
