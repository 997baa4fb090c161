import { parseExactJson, stringifyExactJson, tryParseExactJson } from './exact-json.ts';
import { isRecord } from './json.ts';

const NAME = String.raw`[A-Za-z][\w-]*`;

export const INPUT_NAME = new RegExp(`^${NAME}$`);

export const INPUT_NAME_RULE = 'start it with a letter, and go on with letters, digits, _ and -';

/** The placeholder name of the current item in a step with `forEach`. */
export const ITEM_INPUT = 'item';

/** `item.file`, `item.lines.0` */
const ITEM_FIELD = String.raw`${ITEM_INPUT}(?:\.[\p{L}\p{N}_-]+)+`;

/** `{{name}}` is matched only so that it is skipped. */
const PLACEHOLDER = new RegExp(String.raw`\{\{(?:${NAME}|${ITEM_FIELD})\}\}|\{(${NAME}|${ITEM_FIELD})\}`, 'gu');

/** Braces that belong to another language: fenced and inline code, `${x}`, `@{u}`, `/users/{id}`, `\frac{a}{b}`. */
const NON_PLACEHOLDER_BRACES =
  /```[^]*?```|``[^\n]*?``|`[^`]*`|[$@%]\{[\w-]*\}|\/[\w.{}-]+|\\[A-Za-z]+(?:\{[\w-]*\})+/g;

export type InputValues = Readonly<Record<string, string>>;

/** Adds a fan's item to the inputs. `item` is JSON from the assignment, and is absent outside a fan. */
export function withItemInput(inputs: InputValues, item: string | undefined): InputValues {
  return item === undefined ? inputs : { ...inputs, [ITEM_INPUT]: asText(parseExactJson(item)) };
}

/** Whether the placeholder is `item` or one of its fields. */
export function isItemPlaceholder(name: string): boolean {
  return name === ITEM_INPUT || name.startsWith(`${ITEM_INPUT}.`);
}

/** The `item.field` placeholders in the text that the item lacks, which `fillInputs` leaves unchanged. */
export function findMissingItemFields(text: string, inputs: InputValues): string[] {
  const getValue = createInputLookup(inputs);
  return findBarePlaceholders(text).filter((name) => name.includes('.') && getValue(name) === undefined);
}

/** Whether the input's value is its own placeholder, so that `{name}` stays literal. */
export function isLiteralInput(name: string, value: string | null | undefined): boolean {
  return value === `{${name}}`;
}

function asText(value: unknown): string {
  return typeof value === 'string' ? value : stringifyExactJson(value);
}

function createInputLookup(inputs: InputValues): (name: string) => string | undefined {
  let item: unknown;
  return (name) => {
    if (!name.includes('.')) return Object.hasOwn(inputs, name) ? inputs[name] : undefined;
    item ??= tryParseExactJson(inputs[ITEM_INPUT] ?? '') ?? {};
    const field = name.split('.').slice(1).reduce(getField, item);
    return field === undefined ? undefined : asText(field);
  };
}

function getField(value: unknown, key: string): unknown {
  if (Array.isArray(value)) return value[Number(key)];
  return isRecord(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

/** Replaces each `{name}` that is an input. It makes one pass, so placeholders inside values are never replaced. */
export function fillInputs(text: string, inputs: InputValues): string {
  const getValue = createInputLookup(inputs);
  return text.replaceAll(PLACEHOLDER, (whole, name?: string) => (name ? (getValue(name) ?? whole) : whole));
}

/** The length of the result of `fillInputs`, without building it. */
export function getFilledLength(text: string, inputs: InputValues): number {
  const getValue = createInputLookup(inputs);
  let { length } = text;
  for (const [whole, name] of text.matchAll(PLACEHOLDER)) {
    if (name) length += (getValue(name) ?? whole).length - whole.length;
  }
  return length;
}

/** The names that `fillInputs` would replace if they were inputs. */
export function findPlaceholders(text: string): string[] {
  return [...new Set(Array.from(text.matchAll(PLACEHOLDER)).flatMap(([, name]) => name ?? []))];
}

/** The placeholders outside code and paths. These must be inputs, so an undeclared one is an error. */
export function findBarePlaceholders(text: string): string[] {
  return findPlaceholders(text.replaceAll(NON_PLACEHOLDER_BRACES, ' '));
}

/** The environment variable from which a script reads an input. */
export function toInputVariable(name: string): string {
  return `INPUT_${name.toUpperCase().replaceAll('-', '_')}`;
}
