import { z } from 'zod';
import type { customResources } from '../core/api/crds/schemas.ts';

type Resource = (typeof customResources)[number];
type JsonSchema = z.core.JSONSchema.JSONSchema;
type Schema = Record<string, unknown>;

const GROUP = 'skillwave.dev';

/** Keywords that mean the same to JSON Schema and to Kubernetes. */
const SHARED = new Set(
  'type description enum pattern required minimum maximum minLength maxLength minItems maxItems maxProperties'.split(
    ' ',
  ),
);
/** Kubernetes knows no `propertyNames`, and would write a `default` into users' objects. The controller applies both. */
const LEFT_OUT = new Set(['$schema', 'propertyNames', 'default', 'title']);

/**
 * A JSON Schema as Kubernetes wants it: every node typed, and no `additionalProperties: false`, since the API server
 * itself refuses or prunes fields that `properties` lacks. Throws on a keyword that it can't carry over.
 */
export function toStructuralSchema(schema: JsonSchema | boolean): Schema {
  if (typeof schema === 'boolean') return { 'x-kubernetes-preserve-unknown-fields': true };
  const types = [schema.type ?? []].flat();
  const [type, ...others] = types.filter((name) => name !== 'null');
  // Kubernetes allows one type for each node, so a union is left untyped and the controller validates it.
  if (type === undefined || others.length > 0) return { description: schema.description, ...toStructuralSchema(true) };
  if (types.includes('null')) return { ...toStructuralSchema({ ...schema, type }), nullable: true };
  return Object.assign({}, ...Object.keys(schema).map((keyword) => convert(keyword, schema))) as Schema;
}

function convert(keyword: string, schema: JsonSchema): Schema {
  const value = schema[keyword];
  // zod bounds every whole number by JavaScript's safe range, which tells a reader nothing.
  if (LEFT_OUT.has(keyword) || (typeof value === 'number' && Math.abs(value) === Number.MAX_SAFE_INTEGER)) return {};
  if (SHARED.has(keyword)) return { [keyword]: value };
  switch (keyword) {
    case 'const':
      return { enum: [value] };
    case 'format':
      return value === 'date-time' ? { format: value } : {};
    case 'contentEncoding':
      return { format: 'byte' };
    case 'exclusiveMinimum':
      return { minimum: value, exclusiveMinimum: true };
    case 'exclusiveMaximum':
      return { maximum: value, exclusiveMaximum: true };
    case 'items':
      return { items: toStructuralSchema(value as JsonSchema) };
    case 'properties': {
      const fields = Object.entries(schema.properties ?? {});
      return { properties: Object.fromEntries(fields.map(([name, field]) => [name, toStructuralSchema(field)])) };
    }
    case 'additionalProperties':
      if (value === false) return {};
      return schema.properties
        ? toStructuralSchema(true)
        : { additionalProperties: toStructuralSchema(value as JsonSchema) };
    default:
      throw new Error(`A CRD has no place for the JSON Schema keyword "${keyword}".`);
  }
}

/** The CustomResourceDefinition of one of Skillwave's kinds. Its `spec` can't be removed. */
export function buildCrd(resource: Resource): Schema {
  const { kind, plural, shortNames, description, columns, hasStatus } = resource;
  const fields = toStructuralSchema(z.toJSONSchema(resource.schema, { io: 'input' })) as {
    properties: Record<string, Schema>;
    required?: string[];
  };
  const immutable = { rule: 'self == oldSelf', message: `The spec of a ${kind} is immutable. Create a new ${kind}.` };
  const openAPIV3Schema = {
    type: 'object',
    description,
    required: [...new Set(['spec', ...(fields.required ?? [])])],
    properties: {
      apiVersion: { type: 'string' },
      kind: { type: 'string' },
      metadata: { type: 'object' },
      ...fields.properties,
      spec: { ...fields.properties.spec, ...(!resource.mutable && { 'x-kubernetes-validations': [immutable] }) },
    },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    // Deleting a CRD deletes every object of its kind, so `helm uninstall` must leave it.
    metadata: { name: `${plural}.${GROUP}`, annotations: { 'helm.sh/resource-policy': 'keep' } },
    spec: {
      group: GROUP,
      scope: 'Namespaced',
      names: { kind, plural, singular: kind.toLowerCase(), ...(shortNames.length > 0 && { shortNames }) },
      versions: [
        {
          name: 'v1alpha1',
          served: true,
          storage: true,
          ...(hasStatus && { subresources: { status: {} } }),
          additionalPrinterColumns: columns,
          schema: { openAPIV3Schema },
        },
      ],
    },
  };
}
