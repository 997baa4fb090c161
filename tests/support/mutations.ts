import fc from 'fast-check';
import { InputError } from '../../core/parse/diagnostics.ts';

/** Raise it with `PROPERTY_RUNS` for a longer search. A failure prints the seed that replays it. */
export const propertyOptions = { numRuns: Number(process.env.PROPERTY_RUNS ?? 300) };

/** Returns the action's value, or undefined if it rejects its input with diagnostics. Other errors are rethrown. */
export function valueUnlessRejected<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    // A crash that was caught and wrapped in an InputError is still a crash.
    const crash = /call stack|Cannot read prop|Cannot convert|is not a function|is not iterable|\[object Object\]/;
    if (error instanceof InputError && error.diagnostics.length > 0 && !crash.test(error.message)) return undefined;
    throw error;
  }
}

type Path = (string | number)[];

function pathsIn(value: unknown, at: Path = []): Path[] {
  const children = Array.isArray(value) ? [...value.entries()] : Object.entries(value instanceof Object ? value : {});
  return [at, ...children.flatMap(([key, child]) => pathsIn(child, [...at, key]))];
}

const valueAt = (root: unknown, path: Path) => path.reduce((value, key) => Reflect.get(value as object, key), root);

function changed(value: unknown, [key, ...rest]: Path, change: (old: unknown) => unknown): unknown {
  if (key === undefined) return change(value);
  if (Array.isArray(value)) {
    return value
      .map((item, at) => (at === key ? changed(item, rest, change) : item))
      .filter((item) => item !== undefined);
  }
  return { ...(value as object), [key]: changed(Reflect.get(value as object, key), rest, change) };
}

const AWKWARD = [
  '',
  ' ',
  '__proto__',
  'constructor',
  'toString',
  '{topic}',
  '{x}',
  'a\0b',
  '\ud800',
  '*',
  '../x',
  '_plan',
];

/** A valid document with a few of its parts removed, replaced, repeated, wrapped, or copied from elsewhere in it. */
export function mutatedDocuments(valid: object): fc.Arbitrary<unknown> {
  const paths = pathsIn(valid);
  const key = fc.constantFrom(...AWKWARD, ...paths.flat().filter((name) => typeof name === 'string'));
  const part = fc.oneof(
    fc.constantFrom(...paths.map((path) => valueAt(valid, path))),
    fc.constantFrom<unknown>(...AWKWARD, null, true, 0, -1, 1.5, 1e21, [], {}, [null], [[]], 'x'.repeat(200)),
    fc.jsonValue({ maxDepth: 2, stringUnit: 'binary' }),
  );
  const edit = fc.tuple(fc.nat(), fc.nat(5), part, key);
  return fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) =>
    edits.reduce<unknown>((document, [where, how, other, name]) => {
      const inside = pathsIn(document);
      const added = (old: unknown) =>
        Array.isArray(old) ? [...old, old[0] ?? other] : old instanceof Object ? { ...old, [name]: other } : other;
      const changes = [() => undefined, () => other, () => other, added, added, (old: unknown) => [old]];
      return changed(document, inside[where % inside.length]!, changes[how]!) ?? null;
    }, valid),
  );
}

const TOKENS = ['\n', '\r', '\t', ': ', '- ', '"', "'", '{', '}', '[', ']', ',', '#', '\\', '&a ', '*a', '<<: ', '? '];
const TAGS = [
  '!!binary ',
  '!!set ',
  '!!omap ',
  '!!timestamp ',
  '!x ',
  '.nan',
  '~',
  '---\n',
  '%YAML 1.1\n---\n',
  '|',
  '>',
];

/** A valid text with a few ranges deleted or overwritten, or with its end cut off. */
export function mutatedTexts(valid: string, more: string[] = []): fc.Arbitrary<string> {
  const typed = fc.oneof(fc.constantFrom('', ...TOKENS, ...TAGS, ...more), fc.string({ unit: 'binary', maxLength: 3 }));
  const typo = fc.tuple(fc.nat(valid.length), fc.constantFrom(0, 0, 0, 0, 1, 1, 2, 8, 40, Infinity), typed);
  return fc
    .array(typo, { minLength: 1, maxLength: 3 })
    .map((typos) => typos.reduce((text, [at, cut, put]) => text.slice(0, at) + put + text.slice(at + cut), valid));
}
