/** A piece of a secret that is shorter than this would match by chance. */
const SHORTEST_PIECE = 8;

/** A shared worker's attempts all mask the same few values. */
const known = new Map<string, readonly string[]>();
const MOST_KNOWN = 256;

export function spellingsOf(value: string): readonly string[] {
  if (known.size >= MOST_KNOWN) known.clear();
  const spellings = known.get(value) ?? spell(value);
  known.set(value, spellings);
  return spellings;
}

/** The ways in which programs print a value: as it is, line by line, in JSON, in a URL and in base64. */
function spell(value: string): string[] {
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
  // The encoded lines of a key. A file's other lines are settings, whose own secrets are known by their names.
  const lines = text.split('\n').map((line) => line.trim());
  const pieces = [...lines.filter((line) => /^[\w+/][\w+/-]{15,}={0,2}$/.test(line)), ...base64Of(text)];
  return [...new Set([...whole, ...pieces.filter((piece) => piece.length >= SHORTEST_PIECE)])].filter(Boolean);
}

function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

/** Inside a longer text, as in `user:password`, a value starts at one of three places in a group of bytes. */
function base64Of(text: string): string[] {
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
