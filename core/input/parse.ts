import { Composer, CST, Lexer, Parser } from 'yaml';
import type { Document, LineCounter } from 'yaml';
import { bounds, PastBound, tooDeep } from './bounds.ts';
import type { Place } from './problem.ts';
import { count } from './text.ts';

export type PlaceAt = (offset: number) => Place;

/** Of errors, and of warnings. Each costs the library a stack trace. */
const FAULTS_KEPT = 50;

/** The library's own stages, with a bound on each, as it has none. A document comes as soon as it is whole. */
export function* parseYaml(text: string, lines: LineCounter, placeAt: PlaceAt): Generator<Document.Parsed> {
  lines.addNewLine(0);
  checkTokens(text, placeAt);
  // The library's check for repeated keys is quadratic, and does not name the key.
  const composer = new Composer({ merge: true, uniqueKeys: false, logLevel: 'error' });
  keepFewFaults(composer);
  let documents = 0;
  for (const parsed of composer.compose(tokensOf(text, lines, placeAt), true, text.length)) {
    if (++documents > bounds.documents) {
      const limit = count(bounds.documents, 'document');
      throw new PastBound(placeAt(parsed.range[0]), `the text is over the limit of ${limit} a file. Split it.`);
    }
    yield parsed;
  }
}

/** Counting holds nothing in memory, so it comes first. */
function checkTokens(text: string, placeAt: PlaceAt): void {
  if (text.length <= bounds.tokens / 2) return;
  let tokens = 0;
  for (const lexeme of new Lexer().lex(text)) {
    if (lexeme === CST.SCALAR || ++tokens <= bounds.tokens) continue;
    const limit = count(bounds.tokens, 'YAML token');
    throw new PastBound({ path: placeAt(0).path }, `the text is over the limit of ${limit} a file. Split it.`);
  }
}

/** It ends at the first token that is an error, as only that one is reported. */
function* tokensOf(text: string, lines: LineCounter, placeAt: PlaceAt): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === 'error') return;
    }
    // Besides the open maps and lists, the stack has the document and a scalar.
    if (parser.stack.length > bounds.depth + 2) throw tooDeep(placeAt(parser.offset));
  }
  yield* parser.end();
}

type OnError = (source: unknown, code: string, message: string, isWarning?: boolean) => void;

function keepFewFaults(composer: Composer): void {
  const report = Reflect.get(composer, 'onError') as OnError;
  const seen = { errors: 0, warnings: 0 };
  const onError: OnError = (source, code, message, isWarning) => {
    const nth = ++seen[isWarning ? 'warnings' : 'errors'];
    if (nth <= FAULTS_KEPT) report(source, code, message, isWarning);
    else if (isWarning && nth === FAULTS_KEPT + 1)
      report(source, code, 'More warnings from here on are left out', true);
  };
  Reflect.set(composer, 'onError', onError);
}
