import type { Finding, Ranked } from './judge.ts';
import { fields } from './search-index.ts';
import type { Field } from './search-index.ts';

const PLACES: Record<Field, string> = {
  id: 'its id',
  keywords: 'its keywords',
  table: "its library's routing table",
  description: 'its description',
  usage: 'its headings or uses',
  theme: 'its body, often',
  body: 'its body',
};

const WORDS_SHOWN = 6;

/** `"k8s" (as kubernetes) in its description; "ingress" in its body` */
export function explain({ keyword, findings, against }: Ranked): string {
  const told = new Set<string>();
  const telling = findings.filter(({ clue }) => {
    const isNew = clue.covers.some((term) => !told.has(term));
    for (const term of clue.covers) told.add(term);
    return isNew;
  });
  const shown = telling.slice(0, WORDS_SHOWN);
  const reasons = fields.flatMap((field) => {
    const words = new Set(shown.filter((finding) => finding.field === field).map(quote));
    return words.size > 0 ? [`${[...words].join(', ')} in ${PLACES[field]}`] : [];
  });
  if (keyword !== undefined) reasons.unshift(`the task holds its keyword "${keyword}"`);
  const avoided = [...new Set(against.map(({ text }) => `"${text}"`))].slice(0, WORDS_SHOWN);
  if (avoided.length > 0) reasons.push(`lowered, as it says it is not for ${avoided.join(', ')}`);
  return reasons.join('; ');
}

function quote({ clue, reading }: Finding): string {
  return reading.as === undefined ? `"${clue.text}"` : `"${clue.text}" (as ${reading.as})`;
}
