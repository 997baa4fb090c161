const NAME = String.raw`[A-Za-z][\w-]*`;

export const INPUT_NAME = new RegExp(`^${NAME}$`);

export const INPUT_NAME_RULE = 'start it with a letter, and go on with letters, digits, _ and -';

/** `{{name}}` is matched only so that it is passed over. */
const PLACEHOLDER = new RegExp(String.raw`\{\{${NAME}\}\}|\{(${NAME})\}`, 'g');

/** Where braces are some other language's: fenced and inline code, `${x}`, `@{u}`, `/users/{id}`, `\frac{a}{b}`. */
const FOREIGN = /```[^]*?```|``[^\n]*?``|`[^`]*`|[$@%]\{[\w-]*\}|\/[\w.{}-]+|\\[A-Za-z]+(?:\{[\w-]*\})+/g;

/** Replaces each `{name}` that is an input, in one pass: braces in a value are never filled in their turn. */
export function fillInputs(text: string, inputs: Readonly<Record<string, string>>): string {
  return text.replaceAll(PLACEHOLDER, (whole, name?: string) =>
    name !== undefined && Object.hasOwn(inputs, name) ? (inputs[name] ?? whole) : whole,
  );
}

/** The length that `fillInputs` would give, without building the text. */
export function filledLength(text: string, inputs: Readonly<Record<string, string>>): number {
  const growth = Array.from(text.matchAll(PLACEHOLDER), ([whole]) => fillInputs(whole, inputs).length - whole.length);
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
