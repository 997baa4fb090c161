import manifest from '../../package.json' with { type: 'json' };
import { z } from 'zod';
import { customResources } from '../../core/api/crds/schemas.ts';
import { API_VERSION } from '../../core/api/manifest.ts';
import { formatNames } from '../../core/text.ts';
import { hasHttpStatus } from '../../kube/client.ts';
import type { CheckTarget } from './access.ts';
import { errorResult, okResult, warningResult, type CheckResult } from './findings.ts';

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

/** Compares the CRDs with the CLI's own schemas. It reads the OpenAPI document, which needs no permission. */
export async function checkCrds({ api, signal }: CheckTarget): Promise<CheckResult[]> {
  const served = await api
    .call<{ components: { schemas: Record<string, Schema> } }>({ path: `/openapi/v3/apis/${API_VERSION}`, signal })
    .then(
      ({ components }) => Object.values(components.schemas),
      (error: unknown) => (hasHttpStatus(error, 404) ? [] : Promise.reject(error)),
    );
  const pairs = customResources.map(({ kind, schema }) => ({
    kind,
    ours: z.toJSONSchema(schema, { io: 'input' }) as Schema,
    theirs: served.find((each) => each['x-kubernetes-group-version-kind']?.some((of) => of.kind === kind)),
  }));
  const absent = pairs.filter(({ theirs }) => !theirs).map(({ kind }) => kind);
  if (absent.length > 0) return [errorResult(`The cluster has no CRD for ${absent.join(', ')}.`, UPGRADE)];
  const lacking = pairs.flatMap(({ kind, ours, theirs = {} }) => findExtraFields(ours, theirs, kind));
  if (lacking.length > 0)
    return [errorResult(`The CRDs lack what this CLI may write or read: ${formatNames(lacking)}.`, UPGRADE)];
  const standard = /^\w+\.(apiVersion|kind|metadata)$/;
  const unknown = pairs
    .flatMap(({ kind, ours, theirs = {} }) => findExtraFields(theirs, ours, kind))
    .filter((path) => !standard.test(path));
  if (unknown.length === 0) return [okResult(`All ${pairs.length} have the fields of this CLI, ${manifest.version}.`)];
  return [
    warningResult(`The CRDs have fields that this CLI does not know: ${formatNames(unknown)}.`, 'Upgrade the CLI.'),
  ];
}

/**
 * Lists the fields and enum values that `a` has and `b` lacks. A CRD omits the type of a value that can have several.
 */
function findExtraFields(a: Schema, b: Schema, path: string): string[] {
  if (a.type === undefined || b.type === undefined) return [];
  const getChoices = (schema: Schema): unknown[] | undefined => ('const' in schema ? [schema.const] : schema.enum);
  const choices = (getChoices(a) ?? []).filter((choice) => getChoices(b)?.includes(choice) === false);
  const fields = Object.entries(a.properties ?? {}).flatMap(([name, field]) => {
    const other = b.properties?.[name];
    return other ? findExtraFields(field, other, `${path}.${name}`) : `${path}.${name}`;
  });
  const members = (['items', 'additionalProperties'] as const).flatMap((keyword) => {
    const [own, other] = [a[keyword], b[keyword]];
    return typeof own === 'object' && typeof other === 'object' ? findExtraFields(own, other, `${path}[]`) : [];
  });
  return [...choices.map((choice) => `${path}=${String(choice)}`), ...fields, ...members];
}
