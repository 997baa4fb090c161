import { isOfItem, ITEM, missingItemFields, placeholdersIn } from '../workflow/placeholders.ts';
import type { PromptInput, Task } from './input.ts';

/** Shows a fan's item whole, unless the description has placed it. A field that the item lacks is a warning. */
export function itemSection({ item }: PromptInput, { work, inputs }: Task, warnings: string[]): string {
  if (item === undefined) return '';
  const texts = [work.description, work.expectedOutput ?? '', ...work.acceptance];
  const missing = texts.flatMap((text) => missingItemFields(text, inputs));
  warnings.push(...missing.map((name) => `the item has no {${name}}, which stays as it is written.`));
  const isPlaced = missing.length === 0 && placeholdersIn(work.description).some(isOfItem);
  return isPlaced ? '' : `## The item to work on\n${inputs[ITEM]}`;
}
