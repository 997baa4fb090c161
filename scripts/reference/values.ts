import { parse, stringify } from 'yaml';
import { isRecord } from '../../core/parse/json.ts';
import { chartValuesSchema } from '../chart-values.ts';
import { fieldsOf, typeOf } from './fields.ts';
import { code, page, prose, table } from './markdown.ts';

function defaultOf(values: unknown, path: string): string {
  const value = path.split('.').reduce((parent, key) => (isRecord(parent) ? parent[key] : undefined), values);
  return value === undefined ? '' : code(stringify(value, { collectionStyle: 'flow', lineWidth: 0 }).trim());
}

/** `defaults` is the text of the chart's values.yaml. */
export function valuesReference(defaults: string): string {
  const values: unknown = parse(defaults);
  const rows = fieldsOf(chartValuesSchema)
    .filter(({ hasFields, schema }) => !hasFields || schema.description)
    .map(({ path, schema, hasFields }) => [
      code(path),
      typeOf(schema),
      hasFields ? '' : defaultOf(values, path),
      prose(schema.description ?? ''),
    ]);
  return page('Values of the chart', 'scripts/chart-values.ts and charts/skillwave/values.yaml', [
    'Helm refuses a value that is not here. [Installing](../install.md) has the steps.',
    table(['Value', 'Type', 'Default', 'Meaning'], rows),
  ]);
}
