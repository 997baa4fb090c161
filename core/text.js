import { distance } from 'fastest-levenshtein';
/** At most `max` code points. Where the text was longer, the last one is `…`. */
export function truncate(text, max) {
    if (text.length <= max)
        return text;
    const points = Array.from(text.slice(0, 2 * max + 2));
    return points.length <= max ? text : `${points.slice(0, max - 1).join('')}…`;
}
/** The longest start of the text that fits in `max` bytes of UTF-8. */
export function truncateBytes(text, max) {
    return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(max)).read);
}
/** `1 step`, `2 steps`. */
export function formatCount(amount, noun) {
    return `${amount.toLocaleString('en-US')} ${noun}${amount === 1 ? '' : 's'}`;
}
/** An order that is the same in every locale. */
export function compareText(a, b) {
    return a < b ? -1 : Number(a > b);
}
const normalizeName = (name) => name.toLowerCase().replaceAll(/[-_ ]/g, '');
/** The candidate that the name is most likely a slip for, if any is near. */
export function findNearestName(name, candidates) {
    const typed = normalizeName(name);
    let best;
    let bestDistance = Math.max(2, Math.floor(typed.length / 3)) + 1;
    for (const candidate of candidates) {
        const other = normalizeName(candidate);
        if (Math.abs(other.length - typed.length) >= bestDistance)
            continue;
        const edits = distance(typed, other);
        if (edits < bestDistance && edits < typed.length)
            [best, bestDistance] = [candidate, edits];
    }
    return best;
}
/** ` Did you mean "x"?` for the nearest candidate, or nothing where none is near. */
export function didYouMean(name, candidates) {
    const best = findNearestName(name, candidates);
    return best === undefined ? '' : ` Did you mean "${best}"?`;
}
