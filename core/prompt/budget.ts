// Limits how much skill text a prompt gets: a cap in characters, set by environment variable, and a budget in tokens.
import type { Agent } from '../catalog/agent.ts';
import { sumBy } from '../collections.ts';
import { getFirstEnv, type Environment } from '../environment.ts';
import { formatCount, truncate } from '../text.ts';
import { countCodePoints, countCodePointsWithin, estimateTokens } from './tokens.ts';

/** The tokens that remain for skill text. All buffers of one prompt share one budget. */
export interface TokenBudget {
  tokens: number;
  /** The name of the limit, for warnings. */
  limit: string;
}

/** Allows half of what the reply and `otherTexts` leave of the context window. The other half is for later turns. */
export function createSkillTokenBudget(agent: Agent, otherTexts: readonly string[]): TokenBudget {
  const { id, contextWindow, maxOutputTokens = 0 } = agent;
  if (contextWindow === undefined) return { tokens: Infinity, limit: '' };
  const reply = Math.min(maxOutputTokens, contextWindow / 2);
  const used = sumBy(otherTexts, estimateTokens);
  return {
    tokens: Math.max(0, Math.floor((contextWindow - reply - used) / 2)),
    limit: `the contextWindow of agent "${id}" (${formatCount(contextWindow, 'token')})`,
  };
}

const BETWEEN_BLOCKS = '\n\n';

/** Collects the skill text for one message, within the character cap and the token budget. */
export class SkillTextBuffer {
  readonly blocks: string[] = [];
  readonly #cap: number;
  readonly #budget: TokenBudget;
  #charsLeft: number;

  constructor(cap: number, budget: TokenBudget) {
    this.#cap = cap;
    this.#charsLeft = cap;
    this.#budget = budget;
  }

  /** Returns the name of the limit that adding this block would exceed, if any. */
  findExceededLimit(block: string): string | undefined {
    const inWindow = countCodePointsWithin(block, this.#budget.tokens);
    if (Math.min(inWindow, this.#charsLeft) >= countCodePoints(block)) return undefined;
    if (inWindow < this.#charsLeft) return this.#budget.limit;
    return `${SKILL_CHARS.name} (${formatCount(this.#cap, 'character')})`;
  }

  /** Returns as much of the block as fits, ending in `…`. Empty if nothing fits. */
  truncateToFit(block: string): string {
    const points = Math.min(this.#charsLeft, countCodePointsWithin(block, this.#budget.tokens - 1));
    return points > 0 ? truncate(block, points) : '';
  }

  add(block: string): void {
    this.blocks.push(block);
    this.#charsLeft -= countCodePoints(block) + BETWEEN_BLOCKS.length;
    this.#budget.tokens -= estimateTokens(block + BETWEEN_BLOCKS);
  }
}

type NumberSetting = { name: string; defaultValue: number; min: number; max: number };

export const SKILL_CHARS = { name: 'AGENTIC_SKILLS_MAX_CHARS_PER_TASK', defaultValue: 24_000, min: 1000, max: 100_000 };
export const PREVIOUS_CHARS = { name: 'AGENTIC_STEP_CONTEXT_CHARS', defaultValue: 4000, min: 500, max: 20_000 };
export const SHOW_PREVIOUS = 'AGENTIC_STEP_CONTEXT_INJECT';

/** Returns the setting's value, clamped to its range. Warns if the value is not used as written. */
export function readNumberSetting(setting: NumberSetting, env: Environment, warnings: string[]): number {
  const { name, defaultValue, min, max } = setting;
  const written = getFirstEnv(env, name);
  if (written === undefined) return defaultValue;
  if (!/^[+-]?\d+(_\d+)*$/.test(written)) {
    warnings.push(`${name} is "${written}", which is not a whole number; using ${defaultValue}.`);
    return defaultValue;
  }
  const asked = Number(written.replaceAll('_', ''));
  const used = Math.min(max, Math.max(min, asked));
  if (used !== asked) warnings.push(`${name} is ${written}, but must be from ${min} to ${max}; using ${used}.`);
  return used;
}

/** The default is true. */
export function readBooleanSetting(name: string, env: Environment, warnings: string[]): boolean {
  const written = getFirstEnv(env, name);
  if (written === undefined || /^(1|true|yes|on)$/i.test(written)) return true;
  if (/^(0|false|no|off)$/i.test(written)) return false;
  warnings.push(`${name} is "${written}", which is neither 0 nor 1; using 1.`);
  return true;
}

const PAGE_CHARS = SKILL_CHARS.defaultValue;

/** Splits text into pages of at most a quarter of the context window. A page ends at a line break if one is near. */
export function paginate(text: string, contextWindow = Infinity): string[] {
  const pages: string[] = [];
  for (let start = 0; start < text.length;) {
    const ahead = text.slice(start, start + 2 * PAGE_CHARS);
    const points = Math.max(1, Math.min(PAGE_CHARS, countCodePointsWithin(ahead, contextWindow / 4)));
    const characters = Array.from(ahead.slice(0, 2 * points));
    const full = characters.slice(0, points).join('');
    const lineEnd = full.lastIndexOf('\n') + 1;
    const isLast = start + full.length === text.length;
    const page = !isLast && lineEnd > full.length / 2 ? full.slice(0, lineEnd) : full;
    pages.push(page);
    start += page.length;
  }
  return pages;
}
