/**
 * Estimates the tokens in a text, erring high. A real tokenizer would slow every worker's start, and differs by model.
 * The disclosure benchmark checks this estimate against one.
 */
export function estimateTokens(text: string): number {
  let weight = 0;
  for (const character of text) weight += weighCodePoint(character.codePointAt(0) ?? 0);
  return Math.ceil(weight / 100);
}

/** Returns a code point's cost in hundredths of a token. Integers keep the sums exact. */
function weighCodePoint(point: number): number {
  if (point >= 0x10000) return 250;
  if (point >= 0x800) return 100;
  if (point >= 0x80) return 50;
  if (point >= 0x61 && point <= 0x7a) return 22;
  if (point >= 0x41 && point <= 0x5a) return 45;
  if (point >= 0x30 && point <= 0x39) return 70;
  return point === 0x20 ? 10 : 58;
}

/** Measures the longest prefix that fits in `tokens`, in code points and in code units. */
function fit(text: string, tokens: number): { points: number; length: number } {
  let [left, points, length] = [tokens * 100, 0, 0];
  for (const character of text) {
    left -= weighCodePoint(character.codePointAt(0) ?? 0);
    if (left < 0) break;
    points += 1;
    length += character.length;
  }
  return { points, length };
}

/** Returns how many of the text's leading code points fit in `tokens`. */
export function countCodePointsWithin(text: string, tokens: number): number {
  return fit(text, tokens).points;
}

export function takeHeadTokens(text: string, tokens: number): string {
  return text.slice(0, fit(text, tokens).length);
}

/** Returns the longest suffix that fits in `tokens`. */
export function takeTailTokens(text: string, tokens: number): string {
  // No character costs less than a tenth of a token, which bounds the suffix.
  const points = Array.from(text.slice(Math.max(0, text.length - 10 * tokens - 2))).reverse();
  const fitting = countCodePointsWithin(points.join(''), tokens);
  return points.slice(0, fitting).reverse().join('');
}

/** The character caps count code points, not UTF-16 code units. */
export function countCodePoints(text: string): number {
  return countCodePointsWithin(text, Infinity);
}

/** Max-min fairness: returns the highest cap on each cost that keeps the sum within `total`, or Infinity. */
export function computeFairShare(costs: readonly number[], total: number): number {
  let left = total;
  for (const [position, cost] of costs.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (costs.length - position));
    if (cost > share) return share;
    left -= cost;
  }
  return Infinity;
}
