import { z } from 'zod';
import { errorAt, InputError, warningAt } from '../../parse/diagnostics.ts';
import type { InputDocument } from '../../parse/document.ts';
import { isRecord } from '../../parse/json.ts';
import { validateDocument } from '../../parse/validate.ts';
import type { CatalogEntry, McpServer } from '../catalog.ts';
import { markNotLoaded, unwrapInputError } from '../errors.ts';
import { builtInTools, isBuiltInTool, mcpHttpSchema, mcpStdioSchema, toMcpTransport } from '../tools.ts';
import { checkUnknownFields, commonEntrySchema, selectField, toCatalogEntry } from './entry.ts';
import type { EntryResult, SourceFile } from './entry.ts';

/** Parses an entry that describes one built-in tool to the planner. */
export function parseToolEntry(document: InputDocument, file: SourceFile): EntryResult<CatalogEntry> {
  try {
    const entry = toCatalogEntry(validateDocument(document, commonEntrySchema).value, file);
    if (isBuiltInTool(entry.id))
      return { entry, problems: checkUnknownFields(document, Object.keys(commonEntrySchema.shape)) };
    const message = `an entry describes one of the built-in tools (${builtInTools.join(', ')}). Add any other tool as an MCP server.`;
    throw new InputError([errorAt(document.locate(['id']), message)]);
  } catch (error) {
    return { problems: markNotLoaded('tool', selectField(document, ['id']).value, unwrapInputError(error)) };
  }
}

/** In this format a blank field counts as unset. */
function withoutBlanks(value: unknown): unknown {
  if (!isRecord(value)) return value ?? undefined;
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null));
}

const mcpEntrySchema = commonEntrySchema.extend({
  stdio: z.preprocess(withoutBlanks, z.object(mcpStdioSchema.shape).optional()),
  streamable_http: z.preprocess(withoutBlanks, z.object(mcpHttpSchema.shape).optional()),
  ref: z.unknown().optional(),
  refs: z.unknown().optional(),
});

/** Parses one MCP server entry in agentic-orchestration's format. */
export function parseMcpEntry(document: InputDocument, file: SourceFile): EntryResult<McpServer> {
  const unknown = [
    ...checkUnknownFields(document, Object.keys(mcpEntrySchema.shape)),
    ...checkUnknownFields(selectField(document, ['stdio']), Object.keys(mcpStdioSchema.shape)),
    ...checkUnknownFields(selectField(document, ['streamable_http']), Object.keys(mcpHttpSchema.shape)),
  ];
  try {
    const fields = validateDocument(document, mcpEntrySchema).value;
    const transport = toMcpTransport(fields.stdio, fields.streamable_http);
    const unsupported = "is CrewAI's own, and is not supported. Give stdio or streamable_http instead.";
    const refKeys = (['ref', 'refs'] as const).filter((key) => fields[key]);
    const refs = refKeys.map((key) => warningAt(document.locate([key], 'key'), `${key} ${unsupported}`));
    if (transport) return { entry: { ...toCatalogEntry(fields, file), transport }, problems: [...unknown, ...refs] };
    const choice = errorAt(document.locate(['id']), 'it must have exactly one of stdio and streamable_http.');
    throw new InputError(refs.length > 0 ? refs : [choice]);
  } catch (error) {
    const errors = markNotLoaded('MCP server', selectField(document, ['id']).value, unwrapInputError(error));
    return { problems: [...errors, ...unknown] };
  }
}
