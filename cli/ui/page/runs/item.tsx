import type { VNode } from 'preact';
import { truncate } from '../../../../core/input/text.ts';
import type { StepNode } from '../../api.ts';
import { itemText } from '../format.ts';

/** An item's Attempts tab has all of a longer value. */
const CHARS_SHOWN = 2000;

export function ItemValue({ step: { item } }: { step: StepNode }): VNode | null {
  return item === undefined ? null : <code class="said item">{truncate(itemText(item), CHARS_SHOWN)}</code>;
}
