import { StringDecoder } from 'node:string_decoder';

export const MASKED = '[masked]';

type Span = [start: number, end: number];

/** Masks a byte stream. The concatenated output equals the masked whole text. */
interface MaskedStream {
  write(bytes: Buffer): string;
  end(): string;
}

/** Replaces known secrets with `[masked]`. Mask a text before truncating it: half a secret is not recognised. */
export class Mask {
  /**
   * Whether the step has been given text in which a mask replaces a secret. Until then, `[masked]` is literal text.
   * Afterwards it may not go into a tool call or a file, and an output that contains it counts as masked.
   */
  isInUse = false;
  #encodings = new Set<string>();

  constructor(values: Iterable<string> = []) {
    this.add(values);
  }

  add(values: Iterable<string>): void {
    for (const value of values) for (const encoding of getEncodings(value)) this.#encodings.add(encoding);
  }

  get encodings(): ReadonlySet<string> {
    return this.#encodings;
  }

  /** A mask for text that the step is never given. It shares the secrets, even later ones, but not `isInUse`. */
  forRecording(): Mask {
    const mask = new Mask();
    mask.#encodings = this.#encodings;
    return mask;
  }

  /** Whether the text contains a `[masked]` that may replace a secret. */
  hasMarker(text: string): boolean {
    return this.isInUse && text.includes(MASKED);
  }

  text(text: string): string {
    return render(text, this.#findSpans(text, 0), text.length, false);
  }

  stream(): MaskedStream {
    const decoder = new StringDecoder('utf8');
    // `held` is buffered text that may start a secret. Its first `covered` characters belong to a mask already emitted.
    let held = '';
    let covered = 0;
    const pass = (more: string, isLast: boolean): string => {
      const text = held + more;
      const cut = isLast ? text.length : this.#findPartialMatch(text);
      const spans = this.#findSpans(text, covered);
      const shown = render(text, spans, cut, covered > 0);
      const across = spans.find(([start, end]) => (start < cut || (start === 0 && covered > 0)) && end > cut);
      held = text.slice(cut);
      covered = across ? across[1] - cut : 0;
      return shown;
    };
    return { write: (bytes) => pass(decoder.write(bytes), false), end: () => pass(decoder.end(), true) };
  }

  /** Returns the secrets' positions in order, with overlaps merged. The first `covered` characters are one. */
  #findSpans(text: string, covered: number): Span[] {
    const found: Span[] = covered > 0 ? [[0, covered]] : [];
    for (const encoding of this.#encodings) {
      for (let at = text.indexOf(encoding); at >= 0; at = text.indexOf(encoding, at + 1)) {
        found.push([at, at + encoding.length]);
      }
    }
    if (found.length > 0) this.isInUse = true;
    const spans: Span[] = [];
    for (const span of found.sort(([a], [b]) => a - b)) {
      const last = spans.at(-1);
      if (last && span[0] < last[1]) last[1] = Math.max(last[1], span[1]);
      else spans.push(span);
    }
    return spans;
  }

  /** Returns the start of the longest suffix that is a prefix of a secret. */
  #findPartialMatch(text: string): number {
    let from = text.length;
    for (const encoding of this.#encodings) {
      const first = encoding.charAt(0);
      let at = text.indexOf(first, text.length - encoding.length + 1);
      while (at >= 0 && at < from && !encoding.startsWith(text.slice(at))) at = text.indexOf(first, at + 1);
      if (at >= 0 && at < from) from = at;
    }
    return from;
  }
}

/** Renders the text up to `cut`. If it `continues` a secret, that secret's mask has already been emitted. */
function render(text: string, spans: readonly Span[], cut: number, continues: boolean): string {
  let shown = '';
  let at = 0;
  for (const [start, end] of spans) {
    if (start >= cut) break;
    shown += text.slice(at, start) + (continues && start === 0 ? '' : MASKED);
    at = end;
  }
  return shown + text.slice(at, cut);
}

/** A shorter fragment of a secret would match by chance. */
const MIN_FRAGMENT_CHARS = 8;

/** All attempts on a shared worker mask the same few values. */
const encodingCache = new Map<string, readonly string[]>();
const MAX_CACHED = 256;

function getEncodings(value: string): readonly string[] {
  if (encodingCache.size >= MAX_CACHED) encodingCache.clear();
  const encodings = encodingCache.get(value) ?? listEncodings(value);
  encodingCache.set(value, encodings);
  return encodings;
}

/** Lists the forms in which programs print a value: verbatim, line by line, JSON-escaped, URL-encoded and in base64. */
function listEncodings(value: string): string[] {
  const text = value.trim().toWellFormed();
  const json = JSON.stringify(text).slice(1, -1);
  const url = encodeURIComponent(text);
  const whole = [
    text,
    json,
    json.replaceAll('/', '\\/'),
    json.replaceAll(/[^ -~]/g, unicodeEscape),
    json.replaceAll(/[<>&]/g, unicodeEscape),
    JSON.stringify(json).slice(1, -1),
    url,
    url.replaceAll(/%[\dA-F]{2}/g, (escape) => escape.toLowerCase()),
    url.replaceAll('%2F', '/'),
    url.replaceAll(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`),
    new URLSearchParams({ v: text }).toString().slice(2),
  ];
  // Only the encoded lines of a key. A file's other lines are settings, whose secrets are found by name.
  const lines = text.split('\n').map((line) => line.trim());
  const pieces = [...lines.filter((line) => /^[\w+/][\w+/-]{15,}={0,2}$/.test(line)), ...listBase64Encodings(text)];
  return [...new Set([...whole, ...pieces.filter((piece) => piece.length >= MIN_FRAGMENT_CHARS)])].filter(Boolean);
}

function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Inside a longer text, such as `user:password`, a value can start at any of the three offsets in a base64 group. */
function listBase64Encodings(text: string): string[] {
  const bytes = Buffer.from(text);
  const inner = [0, 1, 2].map((before) =>
    Buffer.concat([Buffer.alloc(before), bytes])
      .toString('base64')
      .slice(Math.ceil((before * 4) / 3), Math.floor(((before + bytes.length) * 4) / 3)),
  );
  const alone = [text, `${text}\n`].map((form) => Buffer.from(form).toString('base64'));
  // `base64` and `openssl` wrap their lines.
  const wrapped = alone.flatMap((form) => [/.{76}(?=.)/g, /.{64}(?=.)/g].map((line) => form.replaceAll(line, '$&\n')));
  const urlSafe = inner.map((form) => form.replaceAll('+', '-').replaceAll('/', '_'));
  return [...inner, ...alone, ...wrapped, ...urlSafe];
}
