/** What a code point costs, in hundredths of a token, so that sums are exact. */
function weighCodePoint(point) {
    if (point >= 0x10000)
        return 250;
    if (point >= 0x800)
        return 100;
    if (point >= 0x80)
        return 50;
    if (point >= 0x61 && point <= 0x7a)
        return 22;
    if (point >= 0x41 && point <= 0x5a)
        return 45;
    if (point >= 0x30 && point <= 0x39)
        return 70;
    return point === 0x20 ? 10 : 58;
}
/**
 * About how many tokens a model makes of this text, erring high. A real tokenizer would cost every worker
 * its load time, and each model has its own. The disclosure benchmark checks the estimate against one.
 */
export function estimateTokens(text) {
    let weight = 0;
    for (const character of text)
        weight += weighCodePoint(character.codePointAt(0) ?? 0);
    return Math.ceil(weight / 100);
}
/** The longest start of the text that fits in this many tokens, in code points and in code units. */
function fit(text, tokens) {
    let [left, points, length] = [tokens * 100, 0, 0];
    for (const character of text) {
        left -= weighCodePoint(character.codePointAt(0) ?? 0);
        if (left < 0)
            break;
        points += 1;
        length += character.length;
    }
    return { points, length };
}
/** How many of the text's first code points fit in this many tokens. */
export function countCodePointsWithin(text, tokens) {
    return fit(text, tokens).points;
}
export function takeHeadTokens(text, tokens) {
    return text.slice(0, fit(text, tokens).length);
}
/** The longest end of the text that fits in this many tokens. */
export function takeTailTokens(text, tokens) {
    // Nothing weighs less than a tenth of a token.
    const points = Array.from(text.slice(Math.max(0, text.length - 10 * tokens - 2))).reverse();
    return points
        .slice(0, countCodePointsWithin(points.join(''), tokens))
        .reverse()
        .join('');
}
/** A text's length as the caps count it. */
export function countCodePoints(text) {
    return countCodePointsWithin(text, Infinity);
}
/** The most that any one may cost, for all to fit in the total. What the small ones leave goes to the others. */
export function computeFairShare(costs, total) {
    let left = total;
    for (const [position, cost] of costs.toSorted((a, b) => a - b).entries()) {
        const share = Math.floor(left / (costs.length - position));
        if (cost > share)
            return share;
        left -= cost;
    }
    return Infinity;
}
