import { InputError } from '../core/input/problem.ts';
import type { Budget } from '../core/run/policy.ts';

const FORMS = "Give the new total as 5, '$5', usd=5, tokens=200000, or usd=5,tokens=200000.";
const DOLLARS = /^(?:usd=)?\$?(\d+(?:\.\d+)?|\.\d+)$/;
const TOKENS = /^tokens=(\d{1,15})$/;

/** Reads the values of `--budget`. Throws an `InputError`. */
export function parseBudget(values: readonly string[]): Budget {
  const budget: Budget = {};
  for (const value of values) {
    const refuse = (what: string): InputError => InputError.at('--budget', `"${value}" ${what}. ${FORMS}`);
    if (!value.trim()) throw refuse('is blank, as $5 is in a shell without single quotes');
    if (/\d,\d/.test(value)) throw refuse('has a comma in a number');
    for (const part of value.trim().split(/\s*,\s*|\s+/)) {
      const unit = TOKENS.test(part) ? 'tokens' : 'usd';
      const amount = Number((unit === 'tokens' ? TOKENS : DOLLARS).exec(part)?.[1]);
      if (!Number.isFinite(amount)) throw refuse('is no budget');
      if (amount === 0) throw refuse('allows nothing');
      if (budget[unit] !== undefined) throw refuse(`gives ${unit} a second time`);
      budget[unit] = amount;
    }
  }
  return budget;
}
