import { Ajv } from 'ajv';
import type { Options, ValidateFunction } from 'ajv';
import { Ajv2019 } from 'ajv/dist/2019.js';
import { Ajv2020 } from 'ajv/dist/2020.js';

export type JsonSchema = Record<string, unknown>;

/**
 * Compiles an `outputSchema`, of draft 2020-12 unless it names another. Throws where it is not valid.
 * As JSON Schema has it, `format` and unknown keywords only annotate; `onDoubt` is told of the latter.
 */
export function compileSchema(
  { $schema, $async: _never, ...schema }: JsonSchema,
  onDoubt: (message: string) => void = () => undefined,
): ValidateFunction {
  const dialect = typeof $schema === 'string' ? $schema : '';
  const Validator = dialect.includes('draft-0') ? Ajv : dialect.includes('2019-09') ? Ajv2019 : Ajv2020;
  const tell = (message: unknown): void => onDoubt(String(message).replace(/^strict mode: /, ''));
  const options: Options = {
    allErrors: true,
    strict: false,
    strictSchema: 'log',
    validateFormats: false,
    ownProperties: true,
    logger: { log: () => undefined, warn: tell, error: () => undefined },
  };
  return new Validator(options).compile(schema);
}
