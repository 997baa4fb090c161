import { z } from 'zod';
import type { InputDocument } from '../../input/document.ts';
import { isFields } from '../../input/fields.ts';
import { errorAt, InputError, warningAt } from '../../input/problem.ts';
import type { Problem } from '../../input/problem.ts';
import { parseShape } from '../../input/shape.ts';
import type { McpServer } from '../catalog.ts';
import { httpSchema, stdioSchema, toTransport } from '../mcp-transport.ts';
import { commonSchema, toEntry } from './entry.ts';
import type { Site } from './entry.ts';
import { documentAt, notLoaded, problemsOf, unknownFields } from './fields.ts';

/** In this format a field that is left blank is not set. */
const withoutBlanks = (value: unknown): unknown =>
  isFields(value)
    ? Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null))
    : (value ?? undefined);

const entrySchema = commonSchema.extend({
  stdio: z.preprocess(withoutBlanks, z.object(stdioSchema.shape).optional()),
  streamable_http: z.preprocess(withoutBlanks, z.object(httpSchema.shape).optional()),
  ref: z.unknown().optional(),
  refs: z.unknown().optional(),
});

/** Reads one MCP entry of agentic-orchestration. */
export function readMcpEntry(document: InputDocument, site: Site): { entry?: McpServer; problems: Problem[] } {
  const unknown = [
    ...unknownFields(document, Object.keys(entrySchema.shape)),
    ...unknownFields(documentAt(document, ['stdio']), Object.keys(stdioSchema.shape)),
    ...unknownFields(documentAt(document, ['streamable_http']), Object.keys(httpSchema.shape)),
  ];
  try {
    const fields = parseShape(document, entrySchema).value;
    const transport = toTransport(fields.stdio, fields.streamable_http);
    const references = (['ref', 'refs'] as const)
      .filter((key) => fields[key])
      .map((key) => {
        const message = `${key} is CrewAI's own, and is not supported. Give stdio or streamable_http in its place.`;
        return warningAt(document.placeOf([key], 'key'), message);
      });
    if (transport) return { entry: { ...toEntry(fields, site), transport }, problems: [...unknown, ...references] };
    const choice = errorAt(document.placeOf(['id']), 'it must have exactly one of stdio and streamable_http.');
    throw new InputError(references.length > 0 ? references : [choice]);
  } catch (error) {
    return {
      problems: [...notLoaded('MCP server', documentAt(document, ['id']).value, problemsOf(error)), ...unknown],
    };
  }
}
