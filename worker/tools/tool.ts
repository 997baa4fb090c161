import { z } from 'zod';
import type { ToolDefinition } from '../models/model.ts';
import { MASKED, type Mask } from '../redact/mask.ts';

export interface ToolOutput {
  text: string;
  /** Tells the model that the call failed. The step continues. */
  isError?: boolean;
}

/** A call's position in its conversation, which is the same in every attempt. Both fields count from 1. */
export interface CallPosition {
  turn: number;
  call: number;
}

/** The abort reason for a call that made no progress for the step's `stallTimeout`. The step continues. */
export class ToolInterrupted extends Error {}

export interface Tool extends ToolDefinition {
  /** What a call can change; absent if it only reads. A crash undoes workspace changes, but not outside ones. */
  effects?: 'workspace' | 'outside';
  /**
   * The call keeps its state in the step's checkpoints, so it is simply repeated after a pause or a crash. Earlier
   * calls in its turn are committed before it starts, and its result is committed before later calls start.
   */
  resumable?: true;
  /** Input numbers that a double would change are passed as `ExactNumber`s. */
  exactNumbers?: true;
  /** Validates its own input. The signal aborts with a `ToolInterrupted` if the call hangs. */
  call(input: unknown, signal: AbortSignal, position?: CallPosition): Promise<ToolOutput>;
}

interface Definition<Shape extends z.ZodRawShape> extends Pick<Tool, 'name' | 'description' | 'effects' | 'resumable'> {
  input: Shape;
  call: (input: z.infer<z.ZodObject<Shape>>, signal: AbortSignal, position?: CallPosition) => Promise<ToolOutput>;
}

/** Also accepts a number in quotes, which models often send. */
export const positiveIntegerInput = z.coerce.number().int().positive();

/** Defines a tool whose zod schema both describes and validates its input. A null field counts as omitted. */
export function defineTool<Shape extends z.ZodRawShape>({ input, call, ...tool }: Definition<Shape>): Tool {
  const schema = z.strictObject(input);
  const { $schema: _dialect, ...inputSchema } = z.toJSONSchema(schema, {
    override({ jsonSchema }) {
      // These keywords are noise to a model, and some providers reject them.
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

/** Wraps a tool so that it rejects input that has a mask in place of a secret. */
export function rejectMaskedInput(tool: Tool, mask: Mask): Tool {
  return {
    ...tool,
    call: (input, ...rest) =>
      mask.hasMarker(JSON.stringify(input ?? ''))
        ? Promise.resolve({ text: MASKED_INPUT_ERROR, isError: true })
        : tool.call(input, ...rest),
  };
}
