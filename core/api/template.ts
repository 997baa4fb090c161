// The schema of a WorkflowTemplate, and of its schedule.
import { Cron } from 'croner';
import { z } from 'zod';
import { getErrorMessage } from '../parse/diagnostics.ts';
import { findNearestName } from '../text.ts';
import { API_VERSION, workflowSchema, workflowSpecSchema } from './manifest.ts';
import { metadataSchema } from './metadata.ts';

export const scheduleDefaults = { timeZone: 'UTC', concurrencyPolicy: 'Forbid', historyLimit: 10 } as const;

export const scheduleSchema = z.strictObject({
  cron: validatedString(validateCron).describe(
    'When to start a run, as in a CronJob: minute, hour, day, month and weekday, a macro such as @daily, or @every 90m. With six fields, the first is seconds.',
  ),
  timeZone: validatedString(validateTimeZone)
    .optional()
    .describe(`The time zone of cron, such as Europe/Berlin. Defaults to ${scheduleDefaults.timeZone}.`),
  concurrencyPolicy: z
    .enum(['Allow', 'Forbid', 'Replace'])
    .optional()
    .describe(
      `If the previous run is unfinished, Allow starts another, Forbid does not, and Replace cancels it. Defaults to ${scheduleDefaults.concurrencyPolicy}.`,
    ),
  historyLimit: z
    .int()
    .min(0, 'give a whole number from 0')
    .optional()
    .describe(`The number of finished scheduled runs to keep. Defaults to ${scheduleDefaults.historyLimit}.`),
});

export const templateSpecSchema = workflowSpecSchema.omit({ templateRef: true, rerun: true }).extend({
  schedule: scheduleSchema.optional().describe('Starts runs on a schedule. Every input then needs a default.'),
});

export const workflowTemplateSchema = z.strictObject({
  apiVersion: z.literal(API_VERSION).describe('The version of this format.'),
  kind: z.literal('WorkflowTemplate').describe('A reusable workflow that Workflows refer to.'),
  metadata: metadataSchema.describe('The name, and other Kubernetes metadata.'),
  spec: templateSpecSchema.describe('What its runs do. Set exactly one of steps, source and goal.'),
  status: z.unknown().optional().describe('Written by the controller, and ignored in a file.'),
});

export type Schedule = z.infer<typeof scheduleSchema>;

export type TemplateSpec = z.infer<typeof templateSpecSchema>;
export type WorkflowTemplate = z.infer<typeof workflowTemplateSchema>;

/** The JSON Schema of a Workflow or a WorkflowTemplate, in draft 7, which editors support. */
export function buildEditorSchema(): object {
  const either = z.discriminatedUnion('kind', [workflowSchema, workflowTemplateSchema]);
  return z.toJSONSchema(either, { io: 'input', target: 'draft-7' });
}

function validatedString(validate: (text: string) => string | undefined): z.ZodString {
  return z.string().check(({ value, issues }) => {
    const message = validate(value);
    if (message) issues.push({ code: 'custom', input: value, message });
  });
}

const CRON_HINT = 'give minute, hour, day, month and weekday, such as "0 3 * * 1-5", or a word such as @daily';

function validateCron(cron: string): string | undefined {
  if (/^\s*(CRON_)?TZ=/.test(cron)) return 'give the zone in timeZone, and only the times here';
  if (parseCronInterval(cron)) return undefined;
  if (/^\s*@every\b/.test(cron)) return 'give an interval in h, m and s, such as "@every 1h30m"';
  // The library would parse a string with a colon as a single date.
  if (cron.includes(':') || !/^(@\w+|\S+(\s+\S+){4,5})$/.test(cron.trim())) return CRON_HINT;
  try {
    const next = new Cron(normalizeCron(cron), { timezone: 'UTC' }).nextRun();
    return next ? undefined : 'no date fits it; check its day and month';
  } catch (error) {
    return `${getErrorMessage(error).replaceAll(/^CronPattern: |\.$/g, '')}; ${CRON_HINT}`;
  }
}

function validateTimeZone(timezone: string): string | undefined {
  const rule = 'give a zone of the IANA database, such as Europe/Berlin or UTC';
  if (!/^[A-Za-z]/.test(timezone)) return rule;
  try {
    new Cron('@daily', { timezone }).nextRun();
    return undefined;
  } catch {
    const near = findNearestName(timezone, Intl.supportedValuesOf('timeZone'));
    return near ? `there is no such zone; the nearest name is ${near}` : rule;
  }
}

// The rest of this file supports the CronJob schedules that the cron library lacks or interprets differently.

interface CronField {
  min: number;
  max: number;
  /** The names of the values, starting at `min`. */
  names?: string[];
}

const CRON_FIELDS: readonly CronField[] = [
  { min: 0, max: 59 },
  { min: 0, max: 59 },
  { min: 0, max: 23 },
  { min: 1, max: 31 },
  { min: 1, max: 12, names: 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ') },
  { min: 0, max: 6, names: 'sun mon tue wed thu fri sat'.split(' ') },
];

const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 36e5 };

const DURATION_PART = /(\d+(?:\.\d*)?|\.\d+)([nuµμm]?s|m|h)/gy;

/** The maximum of Go's time.Duration. */
const MAX_INTERVAL_MS = 2 ** 63 / 1e6;

/** Parses `@every 1h30m` to milliseconds. As in a CronJob, it is rounded down to whole seconds, but not to zero. */
export function parseCronInterval(cron: string): number | undefined {
  const [, duration] = /^@every \+?(\S+)$/.exec(cron.trim()) ?? [];
  const parts = [...(duration ?? '').matchAll(DURATION_PART)];
  const ms = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
  if (parts.map(([part]) => part).join('') !== duration || ms <= 0 || ms > MAX_INTERVAL_MS) return undefined;
  return Math.max(1, Math.floor(ms / 1000 + 1e-9)) * 1000;
}

/** Rewrites a CronJob expression for the cron library. An invalid field is left for the library to report. */
export function normalizeCron(cron: string): string {
  const fields = cron.trim().split(/\s+/);
  if (fields[0] === '@midnight') return '@daily';
  if (fields.length === 1) return cron.trim();
  const bounds = CRON_FIELDS.slice(-fields.length);
  return fields.map((text, index) => (bounds[index] && expandField(text, bounds[index])) ?? text).join(' ');
}

/** A star is preserved: a date must match both day fields if either is a star, and only one of them otherwise. */
function expandField(text: string, field: CronField): string | undefined {
  const ranges = text.split(',').filter(Boolean);
  const values = ranges.map((range) => expandRange(range, field));
  if (ranges.length === 0 || values.includes(undefined)) return undefined;
  return ranges.some((range) => /^[*?](\/0*1)?$/.test(range)) ? '*' : [...new Set(values.flat())].join(',');
}

/** Expands `5`, `1-5` or `*`, each with an optional step. `5/15` runs from 5 to the field's maximum. */
function expandRange(range: string, { min, max, names = [] }: CronField): number[] | undefined {
  const [, star, from = '', to, by] = /^(?:([*?])|(\w+)(?:-(\w+))?)(?:\/(\d+))?$/.exec(range.toLowerCase()) ?? [];
  const parseValue = (word: string): number =>
    names.includes(word) ? min + names.indexOf(word) : /^\d+$/.test(word) ? Number(word) : Number.NaN;
  const first = star ? min : parseValue(from);
  const last = to === undefined ? (star || by ? max : first) : parseValue(to);
  const step = Number(by ?? 1);
  if (!(min <= first && first <= last && last <= max && step > 0)) return undefined;
  return Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, index) => first + index * step);
}
