import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { parse } from 'yaml';
import { isRecord } from '../../core/parse/json.ts';
import { repository } from '../support/paths.ts';

const read = (name: string) => parse(readFileSync(join(repository, 'charts/skillwave', name), 'utf8'));
const defaults = read('values.yaml');
const fits = new Ajv({ strict: false, allErrors: true }).compile(read('values.schema.json'));

/** Merges values over the chart's defaults, as Helm does. */
function merged(under: unknown, over: unknown): unknown {
  if (!isRecord(under) || !isRecord(over)) return over;
  const entries = Object.entries(over).map(([key, value]) => [key, merged(under[key], value)]);
  return { ...under, ...Object.fromEntries(entries) };
}

export const namesAValue = (document: object) => Object.keys(document).some((key) => key in defaults);

export function checkValues(values: unknown): string[] {
  if (fits(merged(defaults, values))) return [];
  return fits.errors!.map(
    ({ instancePath, message, params }) => `${instancePath} ${message} ${JSON.stringify(params)}`,
  );
}

/** `a.b=1,c=2`, as `helm --set` takes it. */
export function checkHelmSet(settings: string): string[] {
  return settings.split(/,(?![^{]*})/).flatMap((setting) => {
    const [, path = '', text = ''] = /([^=]*)=(.*)/.exec(setting) ?? [];
    const value: unknown = parse(text.replace(/^{(.*)}$/, '[$1]'));
    return checkValues(path.split('.').reduceRight((inner, key) => ({ [key]: inner }), value));
  });
}
