import type { InputDocument } from '../../input/document.ts';
import { errorAt, InputError } from '../../input/problem.ts';
import type { Problem } from '../../input/problem.ts';
import { parseShape } from '../../input/shape.ts';
import type { Entry } from '../catalog.ts';
import { builtInTools, isBuiltInTool } from '../tools.ts';
import { commonSchema, toEntry } from './entry.ts';
import type { Site } from './entry.ts';
import { documentAt, notLoaded, problemsOf, unknownFields } from './fields.ts';

/** Reads what the planner is to be told of one built-in tool. */
export function readToolEntry(document: InputDocument, site: Site): { entry?: Entry; problems: Problem[] } {
  try {
    const entry = toEntry(parseShape(document, commonSchema).value, site);
    if (isBuiltInTool(entry.id)) return { entry, problems: unknownFields(document, Object.keys(commonSchema.shape)) };
    const message = `an entry describes one of the built-in tools (${builtInTools.join(', ')}). Add any other tool as an MCP server.`;
    throw new InputError([errorAt(document.placeOf(['id']), message)]);
  } catch (error) {
    return { problems: notLoaded('tool', documentAt(document, ['id']).value, problemsOf(error)) };
  }
}
