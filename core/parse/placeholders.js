import { parseExactJson, stringifyExactJson } from './exact-json.ts';
import { isRecord } from './json.ts';
const NAME = String.raw `[A-Za-z][\w-]*`;
export const INPUT_NAME = new RegExp(`^${NAME}$`);
export const INPUT_NAME_RULE = 'start it with a letter, and go on with letters, digits, _ and -';
/** What a step with `forEach` calls the item at hand. */
export const ITEM_INPUT = 'item';
/** `item.file`, `item.lines.0` */
const ITEM_FIELD = String.raw `${ITEM_INPUT}(?:\.[\p{L}\p{N}_-]+)+`;
/** `{{name}}` is matched only so that it is passed over. */
const PLACEHOLDER = new RegExp(String.raw `\{\{(?:${NAME}|${ITEM_FIELD})\}\}|\{(${NAME}|${ITEM_FIELD})\}`, 'gu');
/** Where braces are some other language's: fenced and inline code, `${x}`, `@{u}`, `/users/{id}`, `\frac{a}{b}`. */
const NON_PLACEHOLDER_BRACES = /```[^]*?```|``[^\n]*?``|`[^`]*`|[$@%]\{[\w-]*\}|\/[\w.{}-]+|\\[A-Za-z]+(?:\{[\w-]*\})+/g;
/** The inputs with which an item's texts are filled. `item` is the assignment's: JSON, and absent outside a fan. */
export function withItemInput(inputs, item) {
    return item === undefined ? inputs : { ...inputs, [ITEM_INPUT]: asText(parseExactJson(item)) };
}
/** Whether a placeholder's name is `item`, or that of a field of it. */
export function isItemPlaceholder(name) {
    return name === ITEM_INPUT || name.startsWith(`${ITEM_INPUT}.`);
}
/** Each `item.field` in the text that the item lacks, and that `fillInputs` therefore leaves as it is. */
export function findMissingItemFields(text, inputs) {
    const getValue = createInputLookup(inputs);
    return findBarePlaceholders(text).filter((name) => name.includes('.') && getValue(name) === undefined);
}
/** Whether the input has itself for its value, and so only keeps `{name}` as it is. */
export function isLiteralInput(name, value) {
    return value === `{${name}}`;
}
function asText(value) {
    return typeof value === 'string' ? value : stringifyExactJson(value);
}
function createInputLookup(inputs) {
    let item;
    return (name) => {
        if (!name.includes('.'))
            return Object.hasOwn(inputs, name) ? inputs[name] : undefined;
        item ??= parseItem(inputs[ITEM_INPUT]);
        const field = name.split('.').slice(1).reduce(getField, item);
        return field === undefined ? undefined : asText(field);
    };
}
function parseItem(json = '') {
    try {
        return parseExactJson(json);
    }
    catch {
        return {};
    }
}
function getField(value, key) {
    if (Array.isArray(value))
        return value[Number(key)];
    return isRecord(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}
/** Replaces each `{name}` that is an input, in one pass: braces in a value are never filled in their turn. */
export function fillInputs(text, inputs) {
    const getValue = createInputLookup(inputs);
    return text.replaceAll(PLACEHOLDER, (whole, name) => name === undefined ? whole : (getValue(name) ?? whole));
}
/** The length that `fillInputs` would give, without building the text. */
export function getFilledLength(text, inputs) {
    const getValue = createInputLookup(inputs);
    const growth = Array.from(text.matchAll(PLACEHOLDER), ([whole, name]) => (name === undefined ? whole : (getValue(name) ?? whole)).length - whole.length);
    return growth.reduce((sum, each) => sum + each, text.length);
}
/** The names that `fillInputs` would fill, if they were inputs. */
export function findPlaceholders(text) {
    return [...new Set(Array.from(text.matchAll(PLACEHOLDER)).flatMap(([, name]) => name ?? []))];
}
/** The names that can only be meant as inputs, so that it is a mistake if they are not. */
export function findBarePlaceholders(text) {
    return findPlaceholders(text.replaceAll(NON_PLACEHOLDER_BRACES, ' '));
}
/** The variable in which a script finds an input. */
export function toInputVariable(name) {
    return `INPUT_${name.toUpperCase().replaceAll('-', '_')}`;
}
