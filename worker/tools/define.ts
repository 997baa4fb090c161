import { z } from 'zod';
import type { Place, Tool, ToolOutput } from './tool.ts';

interface Definition<Shape extends z.ZodRawShape> extends Pick<Tool, 'name' | 'description' | 'effects' | 'resumable'> {
  input: Shape;
  call: (input: z.infer<z.ZodObject<Shape>>, signal: AbortSignal, place?: Place) => Promise<ToolOutput>;
}

/** Models put numbers in quotes. */
export const wholeNumber = z.coerce.number().int().positive();

/** A tool whose schema both describes and checks its input. Null stands for a field that is left out. */
export function defineTool<Shape extends z.ZodRawShape>({ input, call, ...tool }: Definition<Shape>): Tool {
  const schema = z.strictObject(input);
  const { $schema: _dialect, ...inputSchema } = z.toJSONSchema(schema, {
    override({ jsonSchema }) {
      // These are noise to a model, and some providers refuse the keywords.
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      delete jsonSchema.exclusiveMinimum;
    },
  });
  return {
    ...tool,
    inputSchema,
    async call(given, signal, place) {
      const fields = Object.entries(given ?? {}).filter(([, value]) => value !== null);
      const parsed = schema.safeParse(Object.fromEntries(fields));
      if (parsed.success) return call(parsed.data, signal, place);
      const usage = `The fields of ${tool.name} are: ${Object.keys(input).join(', ')}.`;
      return { text: `${z.prettifyError(parsed.error)}\n${usage}`, isError: true };
    },
  };
}
