import { z } from 'zod';
import { MASKED, type Mask } from '../redact/mask.ts';

export interface ToolOutput {
  text: string;
  /** Tells the model that the call failed. The step goes on. */
  isError?: boolean;
}

/** Where a call is in its conversation, the same in every attempt. Both count from 1. */
export interface CallPosition {
  turn: number;
  call: number;
}

/** Why a call is stopped while its step goes on: it showed no sign of life for the step's `stallTimeout`. */
export class ToolInterrupted extends Error {}

/** Something that a model may call. */
export interface Tool {
  /** Legal for every provider: at most 64 letters, digits, `_` and `-`. */
  name: string;
  description: string;
  /** JSON Schema of an object. `call` checks its own input. */
  inputSchema: Record<string, unknown>;
  /**
   * What a call can change; absent where it only reads. Changes to the workspace are undone by a crash, so such a call
   * can be made again. One that reaches outside it can't.
   */
  effects?: 'workspace' | 'outside';
  /**
   * A call keeps its own state in the step's checkpoints, so it is simply made again after a pause or a crash. All that
   * comes before it in its turn is committed first, and its result before anything after it begins.
   */
  resumable?: true;
  /** In its input, each number that a double would change is an `ExactNumber`. */
  exactNumbers?: true;
  /** The signal aborts with an `Interrupted` where the call has hung. */
  call(input: unknown, signal: AbortSignal, position?: CallPosition): Promise<ToolOutput>;
}

interface Definition<Shape extends z.ZodRawShape> extends Pick<Tool, 'name' | 'description' | 'effects' | 'resumable'> {
  input: Shape;
  call: (input: z.infer<z.ZodObject<Shape>>, signal: AbortSignal, position?: CallPosition) => Promise<ToolOutput>;
}

/** Models put numbers in quotes. */
export const positiveIntegerInput = z.coerce.number().int().positive();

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
    async call(given, signal, position) {
      const fields = Object.entries(given ?? {}).filter(([, value]) => value !== null);
      const parsed = schema.safeParse(Object.fromEntries(fields));
      if (parsed.success) return call(parsed.data, signal, position);
      const usage = `The fields of ${tool.name} are: ${Object.keys(input).join(', ')}.`;
      return { text: `${z.prettifyError(parsed.error)}\n${usage}`, isError: true };
    },
  };
}

const MASKED_INPUT_ERROR =
  `The call was not made: it has ${MASKED}, which stands for a secret that you are not shown, and would be used as ` +
  'those letters. To change a file that has a secret, replace only the text beside it. In a command, use the ' +
  'variable that holds the secret.';

/** The tool, which refuses a call that has a mask in place of a secret. */
export function rejectMaskedInput(tool: Tool, mask: Mask): Tool {
  return {
    ...tool,
    call: (input, ...rest) =>
      mask.hasMarker(JSON.stringify(input ?? ''))
        ? Promise.resolve({ text: MASKED_INPUT_ERROR, isError: true })
        : tool.call(input, ...rest),
  };
}
