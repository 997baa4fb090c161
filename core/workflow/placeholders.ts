import { parseExact, stringifyExact } from '../input/exact-json.ts';
import { isFields } from '../input/fields.ts';

const NAME = String.raw`[A-Za-z][\w-]*`;

export const INPUT_NAME = new RegExp(`^${NAME}$`);

export const INPUT_NAME_RULE = 'start it with a letter, and go on with letters, digits, _ and -';

/** What a step with `forEach` calls the item at hand. */
export const ITEM = 'item';

/** `item.file`, `item.lines.0` */
const ITEM_FIELD = String.raw`${ITEM}(?:\.[\p{L}\p{N}_-]+)+`;

/** `{{name}}` is matched only so that it is passed over. */
const PLACEHOLDER = new RegExp(String.raw`\{\{(?:${NAME}|${ITEM_FIELD})\}\}|\{(${NAME}|${ITEM_FIELD})\}`, 'gu');

/** Where braces are some other language's: fenced and inline code, `${x}`, `@{u}`, `/users/{id}`, `\frac{a}{b}`. */
const FOREIGN = /```[^]*?```|``[^\n]*?``|`[^`]*`|[$@%]\{[\w-]*\}|\/[\w.{}-]+|\\[A-Za-z]+(?:\{[\w-]*\})+/g;

type Inputs = Readonly<Record<string, string>>;

/** The inputs with which an item's texts are filled. `item` is the assignment's: JSON, and absent outside a fan. */
export function withItem(inputs: Inputs, item: string | undefined): Inputs {
  return item === undefined ? inputs : { ...inputs, [ITEM]: asText(parseExact(item)) };
}

/** Whether a placeholder's name is `item`, or that of a field of it. */
export function isOfItem(name: string): boolean {
  return name === ITEM || name.startsWith(`${ITEM}.`);
}

/** Each `item.field` in the text that the item lacks, and that `fillInputs` therefore leaves as it is. */
export function missingItemFields(text: string, inputs: Inputs): string[] {
  const valueOf = lookupIn(inputs);
  return barePlaceholdersIn(text).filter((name) => name.includes('.') && valueOf(name) === undefined);
}

/** Whether the input has itself for its value, and so only keeps `{name}` as it is. */
export function isStandIn(name: string, value: string | null | undefined): boolean {
  return value === `{${name}}`;
}

function asText(value: unknown): string {
  return typeof value === 'string' ? value : stringifyExact(value);
}

function lookupIn(inputs: Inputs): (name: string) => string | undefined {
  let item: unknown;
  return (name) => {
    if (!name.includes('.')) return Object.hasOwn(inputs, name) ? inputs[name] : undefined;
    item ??= parsed(inputs[ITEM]);
    const field = name.split('.').slice(1).reduce(fieldOf, item);
    return field === undefined ? undefined : asText(field);
  };
}

function parsed(json = ''): unknown {
  try {
    return parseExact(json);
  } catch {
    return {};
  }
}

function fieldOf(value: unknown, key: string): unknown {
  if (Array.isArray(value)) return value[Number(key)];
  return isFields(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

/** Replaces each `{name}` that is an input, in one pass: braces in a value are never filled in their turn. */
export function fillInputs(text: string, inputs: Inputs): string {
  const valueOf = lookupIn(inputs);
  return text.replaceAll(PLACEHOLDER, (whole, name?: string) =>
    name === undefined ? whole : (valueOf(name) ?? whole),
  );
}

/** The length that `fillInputs` would give, without building the text. */
export function filledLength(text: string, inputs: Inputs): number {
  const valueOf = lookupIn(inputs);
  const growth = Array.from(
    text.matchAll(PLACEHOLDER),
    ([whole, name]) => (name === undefined ? whole : (valueOf(name) ?? whole)).length - whole.length,
  );
  return growth.reduce((sum, each) => sum + each, text.length);
}

/** The names that `fillInputs` would fill, if they were inputs. */
export function placeholdersIn(text: string): string[] {
  return [...new Set(Array.from(text.matchAll(PLACEHOLDER)).flatMap(([, name]) => name ?? []))];
}

/** The names that can only be meant as inputs, so that it is a mistake if they are not. */
export function barePlaceholdersIn(text: string): string[] {
  return placeholdersIn(text.replaceAll(FOREIGN, ' '));
}

/** The variable in which a script finds an input. */
export function inputVariable(name: string): string {
  return `INPUT_${name.toUpperCase().replaceAll('-', '_')}`;
}
