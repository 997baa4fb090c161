import { z } from 'zod';
import { hasStatus } from '../../controller/kubernetes/api.ts';
import { API_VERSION } from '../../controller/kubernetes/names.ts';
import { customResources } from '../../controller/kubernetes/resources.ts';
import manifest from '../../package.json' with { type: 'json' };
import type { Site } from './access.ts';
import { error, ok, warning } from './finding.ts';
import type { Verdict } from './finding.ts';
import { someOf } from './report.ts';

interface Schema {
  type?: unknown;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  enum?: unknown[];
  const?: unknown;
  'x-kubernetes-group-version-kind'?: { kind: string }[];
}

const UPGRADE = `Install or upgrade the chart to ${manifest.version}. With crds.install=false, apply its files/crds.yaml.`;

/** Compares the CRDs with this command's own schemas. It reads the OpenAPI document, which every user may. */
export async function checkCrds({ api, signal }: Site): Promise<Verdict[]> {
  const served = await api
    .call<{ components: { schemas: Record<string, Schema> } }>({ path: `/openapi/v3/apis/${API_VERSION}`, signal })
    .then(
      ({ components }) => Object.values(components.schemas),
      (fault: unknown) => (hasStatus(fault, 404) ? [] : Promise.reject(fault)),
    );
  const pairs = customResources.map(({ kind, schema }) => ({
    kind,
    ours: z.toJSONSchema(schema, { io: 'input' }) as Schema,
    theirs: served.find((each) => each['x-kubernetes-group-version-kind']?.some((of) => of.kind === kind)),
  }));
  const absent = pairs.filter(({ theirs }) => !theirs).map(({ kind }) => kind);
  if (absent.length > 0) return [error(`The cluster has no CRD for ${absent.join(', ')}.`, UPGRADE)];
  const lacking = pairs.flatMap(({ kind, ours, theirs = {} }) => beyond(ours, theirs, kind));
  if (lacking.length > 0)
    return [error(`The CRDs lack what this command may write or read: ${someOf(lacking)}.`, UPGRADE)];
  const standard = /^\w+\.(apiVersion|kind|metadata)$/;
  const unknown = pairs
    .flatMap(({ kind, ours, theirs = {} }) => beyond(theirs, ours, kind))
    .filter((path) => !standard.test(path));
  if (unknown.length === 0) return [ok(`All ${pairs.length} have the fields of this command, ${manifest.version}.`)];
  return [warning(`The CRDs have what this command does not know: ${someOf(unknown)}.`, 'Upgrade the command.')];
}

/** The fields and choices that `a` has and `b` has not. A CRD leaves a value of several types undescribed. */
function beyond(a: Schema, b: Schema, path: string): string[] {
  if (a.type === undefined || b.type === undefined) return [];
  const choicesOf = (schema: Schema): unknown[] | undefined => ('const' in schema ? [schema.const] : schema.enum);
  const choices = (choicesOf(a) ?? []).filter((choice) => choicesOf(b)?.includes(choice) === false);
  const fields = Object.entries(a.properties ?? {}).flatMap(([name, field]) => {
    const other = b.properties?.[name];
    return other ? beyond(field, other, `${path}.${name}`) : `${path}.${name}`;
  });
  const members = (['items', 'additionalProperties'] as const).flatMap((keyword) => {
    const [own, other] = [a[keyword], b[keyword]];
    return typeof own === 'object' && typeof other === 'object' ? beyond(own, other, `${path}[]`) : [];
  });
  return [...choices.map((choice) => `${path}=${String(choice)}`), ...fields, ...members];
}
