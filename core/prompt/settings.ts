import { type Environment, firstSet } from '../environment.ts';

interface NumberSetting {
  name: string;
  usual: number;
  least: number;
  most: number;
}

export const SKILL_CHARS = { name: 'AGENTIC_SKILLS_MAX_CHARS_PER_TASK', usual: 24_000, least: 1000, most: 100_000 };
export const PREVIOUS_CHARS = { name: 'AGENTIC_STEP_CONTEXT_CHARS', usual: 4000, least: 500, most: 20_000 };
export const SHOW_PREVIOUS = 'AGENTIC_STEP_CONTEXT_INJECT';

/** The setting's value, or the nearest that is allowed. A value that is not used as written is a warning. */
export function readNumber({ name, usual, least, most }: NumberSetting, env: Environment, warnings: string[]): number {
  const written = firstSet(env, name);
  if (written === undefined) return usual;
  if (!/^[+-]?\d+(_\d+)*$/.test(written)) {
    warnings.push(`${name} is "${written}", which is no whole number; using ${usual}.`);
    return usual;
  }
  const asked = Number(written.replaceAll('_', ''));
  const used = Math.min(most, Math.max(least, asked));
  if (used !== asked) warnings.push(`${name} is ${written}, but must be from ${least} to ${most}; using ${used}.`);
  return used;
}

/** A switch that is on unless it is turned off. */
export function isOn(name: string, env: Environment, warnings: string[]): boolean {
  const written = firstSet(env, name);
  if (written === undefined || /^(1|true|yes|on)$/i.test(written)) return true;
  if (/^(0|false|no|off)$/i.test(written)) return false;
  warnings.push(`${name} is "${written}", which is neither 0 nor 1; using 1.`);
  return true;
}
