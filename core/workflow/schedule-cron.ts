// The schedules that a Kubernetes CronJob accepts, where the cron library lacks them or reads them in another way.

interface Field {
  min: number;
  max: number;
  /** From `min` on. */
  names?: string[];
}

const FIELDS: readonly Field[] = [
  { min: 0, max: 59 },
  { min: 0, max: 59 },
  { min: 0, max: 23 },
  { min: 1, max: 31 },
  { min: 1, max: 12, names: 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ') },
  { min: 0, max: 6, names: 'sun mon tue wed thu fri sat'.split(' ') },
];

const UNIT_MS: Readonly<Record<string, number>> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: 1e3,
  m: 6e4,
  h: 36e5,
};
const DURATION_PART = /(\d+(?:\.\d*)?|\.\d+)([nuµμm]?s|m|h)/gy;
/** That of Go's time.Duration. */
const LONGEST_MS = 2 ** 63 / 1e6;

/** The interval of `@every 1h30m`, in milliseconds. As in a CronJob, it is whole seconds, and at least one. */
export function parseInterval(cron: string): number | undefined {
  const [, duration] = /^@every \+?(\S+)$/.exec(cron.trim()) ?? [];
  const parts = [...(duration ?? '').matchAll(DURATION_PART)];
  const ms = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
  if (parts.map(([part]) => part).join('') !== duration || ms <= 0 || ms > LONGEST_MS) return undefined;
  return Math.max(1, Math.floor(ms / 1000 + 1e-9)) * 1000;
}

/** The expression for the library. A field that a CronJob would refuse is left as it is, for the library to judge. */
export function normalizeCron(cron: string): string {
  const fields = cron.trim().split(/\s+/);
  if (fields[0] === '@midnight') return '@daily';
  if (fields.length === 1) return cron.trim();
  const bounds = FIELDS.slice(-fields.length);
  return fields.map((text, index) => (bounds[index] && expandField(text, bounds[index])) ?? text).join(' ');
}

/** A star stays one: a day must match both of its fields where one is a star, and otherwise either. */
function expandField(text: string, field: Field): string | undefined {
  const ranges = text.split(',').filter(Boolean);
  const values = ranges.map((range) => expandRange(range, field));
  if (ranges.length === 0 || values.includes(undefined)) return undefined;
  return ranges.some((range) => /^[*?](\/0*1)?$/.test(range)) ? '*' : [...new Set(values.flat())].join(',');
}

/** `5`, `1-5` or `*`, each with an optional step. `5/15` goes from 5 to the field's end. */
function expandRange(range: string, { min, max, names = [] }: Field): number[] | undefined {
  const [, star, from = '', to, by] = /^(?:([*?])|(\w+)(?:-(\w+))?)(?:\/(\d+))?$/.exec(range.toLowerCase()) ?? [];
  const valueOf = (word: string): number =>
    names.includes(word) ? min + names.indexOf(word) : /^\d+$/.test(word) ? Number(word) : Number.NaN;
  const first = star ? min : valueOf(from);
  const last = to === undefined ? (star || by ? max : first) : valueOf(to);
  const step = Number(by ?? 1);
  if (!(min <= first && first <= last && last <= max && step > 0)) return undefined;
  return Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, index) => first + index * step);
}
