import { stem } from 'porter2';
import { eng, jpn, kor, rus, tha, zho } from 'stopword';
import { getOrCreate } from '../collections.ts';

/** A word that is not a stop word. */
export interface Word {
  /** As written, in lower case. */
  text: string;
  /** The stem that is indexed and searched: `testing` and `tests` have the same term. */
  term: string;
  /** The word's weight: 1 for a whole word, and less for a fragment. */
  share: number;
}

/** Filler words in requests, in addition to the stopword library's short English list. */
const FILLER = `
  again against ago almost along already always am anyone anything aren away cannot cant couldn didn doesn does doing don
  done dont down during else enough etc even ever every everyone everything few give going gone good hello help hey hi
  im isn its ive just kind know let lets ll lot lots maybe mine myself need needs no nor not off ok okay once ones ours
  own per please quite rather re really shall she shouldn so someone something sure tell thank thanks theirs thing
  things try trying until upon us use used uses using ve versus via vs want wanted wants wasn when whether whose why
  will within without won wouldn yet yours one two three four five six seven eight nine ten
`;

const STOP_WORDS: ReadonlySet<string> = new Set([eng, jpn, kor, rus, tha, zho, FILLER.trim().split(/\s+/)].flat());

/** Scripts without spaces between words, and Hangul, which attaches particles to its words. */
const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Hang}\p{sc=Thai}\p{sc=Laoo}\p{sc=Khmr}\p{sc=Mymr}`;

/** The length of a run is limited because `Intl.Segmenter` takes quadratic time. */
const RUN = new RegExp(
  String.raw`((?:(?=[\p{L}\p{M}])[${UNSPACED}]){1,200})|(?:(?![${UNSPACED}])[\p{L}\p{N}\p{M}])+`,
  'gu',
);
const ASCII_RUN = /[a-z0-9]+/g;
const NOT_ASCII_LETTER = /(?![a-z])\p{L}/u;
const CUT_IN_PAIRS = /^[\p{sc=Han}\p{sc=Hang}]{3,}$/u;
const LONGEST_WORD = 40;

/** Names that would be lost when punctuation or stop words are removed. */
const SPELLED_OUT: readonly [RegExp, string][] = [
  [/\bc\+\+/g, 'cpp'],
  [/\b([cf])#/g, '$1sharp'],
  [/(?<![a-z0-9])\.net\b|\basp\.net\b/g, ' dotnet'],
  [/\b(node|next|nuxt|nest|vue|three)\.js\b/g, '$1js'],
  [/\bi\/o\b/g, 'io'],
  [/\b(sign)[ -](in|up|out)\b/g, '$1$2'],
  [/\b(log)[ -](in|out)\b(?! (?!with|to|via|using|page|form)\w)/g, '$1$2'],
  [/\bon[ -](call|prem)/g, 'on$1'],
  [/\b(roll|clean|back)[ -](out|up)\b/g, '$1$2'],
  [/\bgo(?= (?:code|service|program|module|server|app|project|package)s?\b)|(?<=\bin )go\b/g, 'golang'],
];

export type WordReader = (text: string) => Word[];

/** Returns a tokenizer that drops stop words and bare numbers. It caches the words that it has seen. */
export function createWordReader(): WordReader {
  const seen = new Map<string, Word[]>();
  let segmenter: Intl.Segmenter | undefined;
  const getWords = (text: string): Word[] => getOrCreate(seen, text, toWords);
  return (text) => {
    const plain = normalize(text);
    if (!NOT_ASCII_LETTER.test(plain)) return (plain.match(ASCII_RUN) ?? []).flatMap(getWords);
    return Array.from(plain.matchAll(RUN)).flatMap(([run, unspaced]) => {
      if (!unspaced) return getWords(run);
      segmenter ??= new Intl.Segmenter('und', { granularity: 'word' });
      return Array.from(segmenter.segment(run)).flatMap(({ segment }) => getWords(segment));
    });
  };
}

function toWords(text: string): Word[] {
  if (STOP_WORDS.has(text) || text.length > LONGEST_WORD || /^(?:\d+|[a-z]|\p{sc=Hira}{1,2})$/u.test(text)) return [];
  if (!CUT_IN_PAIRS.test(text)) return [{ text, term: toSearchTerm(text), share: text.length === 1 ? 0.5 : 1 }];
  // Segmentation of a long word depends on its context, so index its character bigrams instead.
  const characters = Array.from(text);
  const pairs = characters.slice(1).map((second, at) => `${characters[at]}${second}`);
  return pairs.map((term) => ({ text, term, share: 1 / pairs.length }));
}

function normalize(text: string): string {
  const plain = text
    .normalize('NFKD')
    .replaceAll(/[\u0300-\u036f]/g, '')
    .normalize('NFC')
    .replaceAll(/\b([A-Z]{2,})s\b/g, '$1')
    .toLowerCase();
  return SPELLED_OUT.reduce((spelled, [name, word]) => spelled.replaceAll(name, word), plain);
}

/** Stems one lower-case word. British and American spellings give the same term. */
export function toSearchTerm(word: string): string {
  if (!/^[a-z]+$/.test(word)) return word;
  const withZ = word.replace(/(?<=.{3})([iy])s(e|es|ed|er|ing|ation|ations)$/, '$1z$2');
  return stem(withZ.replace(/(?<=.{3})our(s|ed|ing|ite|al)?$/, 'or$1'));
}

export function toPairTerm(first: string, second: string): string {
  return `${first} ${second}`;
}

/** Returns the terms of the words and of each adjacent pair. */
export function termsWithPairs(words: readonly Word[]): string[] {
  const terms = words.map(({ term }) => term);
  return [...terms, ...terms.slice(1).map((second, at) => toPairTerm(terms[at] ?? '', second))];
}
