import type { Agent } from '../catalog/agent.ts';
import { count, truncate } from '../input/text.ts';
import { SKILL_CHARS } from './settings.ts';
import { countPoints, estimateTokens, pointsWithin } from './tokens.ts';

/** The tokens that are left for skill text. The rooms of one prompt draw on the same share. */
export interface WindowShare {
  tokens: number;
  /** The limit's name, for a warning. */
  limit: string;
}

/** Half of what the reply and the other texts leave free. The other half is for the turns to come. */
export function windowShare(agent: Agent, otherTexts: readonly string[]): WindowShare {
  const { id, contextWindow, maxOutputTokens = 0 } = agent;
  if (contextWindow === undefined) return { tokens: Infinity, limit: '' };
  const reply = Math.min(maxOutputTokens, contextWindow / 2);
  const used = otherTexts.reduce((sum, text) => sum + estimateTokens(text), 0);
  return {
    tokens: Math.max(0, Math.floor((contextWindow - reply - used) / 2)),
    limit: `the contextWindow of agent "${id}" (${count(contextWindow, 'token')})`,
  };
}

const BETWEEN_BLOCKS = '\n\n';

/** The blocks of skill text in one message, kept within the cap and the context window. */
export class Room {
  readonly blocks: string[] = [];
  readonly #cap: number;
  readonly #share: WindowShare;
  #chars: number;

  constructor(cap: number, share: WindowShare) {
    this.#cap = cap;
    this.#chars = cap;
    this.#share = share;
  }

  /** The name of the limit that this block would pass, if any. */
  limitPassedBy(block: string): string | undefined {
    const inWindow = pointsWithin(block, this.#share.tokens);
    if (Math.min(inWindow, this.#chars) >= countPoints(block)) return undefined;
    return inWindow < this.#chars ? this.#share.limit : `${SKILL_CHARS.name} (${count(this.#cap, 'character')})`;
  }

  /** The start of a block that is too long, ending in `…`. Empty where nothing fits. */
  cut(block: string): string {
    const points = Math.min(this.#chars, pointsWithin(block, this.#share.tokens - 1));
    return points > 0 ? truncate(block, points) : '';
  }

  add(block: string): void {
    this.blocks.push(block);
    this.#chars -= countPoints(block) + BETWEEN_BLOCKS.length;
    this.#share.tokens -= estimateTokens(block + BETWEEN_BLOCKS);
  }
}
