import { structuredPatch } from 'diff';
import { compareText, formatCount } from '../../core/text.ts';
const CONTEXT = 2;
const MAX_LINES = 200;
const MAX_LINE_CHARS = 1000;
const MAX_DIFFS = 20;
/** Matching takes time by the square of the lines that differ. */
const DIFF_LIMITS = { maxEditLength: 1000, timeout: 2000 };
/** Null where they are the same. However long they are, it has a bounded size. */
export function diffTexts({ before = '', after = '' }) {
    if (before === after)
        return null;
    const lines = { before: splitLines(before), after: splitLines(after) };
    const [old = '', now = ''] = [lines.before, lines.after].map((each) => each.map((line) => `${line}\n`).join(''));
    if (old === now)
        return noteOnlyDiff('They differ only in the line break at the end.');
    const patch = old && now ? structuredPatch('', '', old, now, '', '', { context: CONTEXT, ...DIFF_LIMITS }) : undefined;
    if (patch)
        return truncateHunks(patch.hunks.map((each) => ({ before: each.oldStart, after: each.newStart, lines: each.lines })));
    const { hunks, notes } = truncateHunks([buildReplacementHunk(lines)]);
    return { hunks, notes: old && now ? ['They differ too much to be matched line by line.', ...notes] : notes };
}
export const noteOnlyDiff = (note) => ({ hunks: [], notes: [note] });
/** The same, with JSON set out a value a line. */
export function diffOutputs(texts) {
    if (texts.before === texts.after)
        return null;
    return diffTexts({ before: indentJson(texts.before), after: indentJson(texts.after) }) ?? diffTexts(texts);
}
/** Compares what has the same name. `differ` is called only for what is shown. */
export function diffNamed({ before, after }, differ = diffTexts) {
    const names = [...new Set([...before.keys(), ...after.keys()])].filter((name) => before.get(name) !== after.get(name));
    const diffs = names
        .sort(compareText)
        .slice(0, MAX_DIFFS)
        .map((name) => {
        const diff = differ({ before: before.get(name), after: after.get(name) }, name);
        const alone = before.has(name) !== after.has(name);
        const notes = alone ? [`Only the ${after.has(name) ? 'later' : 'earlier'} run has it.`] : [];
        return { name, hunks: diff?.hunks ?? [], notes: [...notes, ...(diff?.notes ?? [])] };
    });
    return { diffs, more: names.length - diffs.length };
}
const splitLines = (text) => (text === '' ? [] : text.replace(/\n$/, '').split('\n'));
/** Parsing would round a long number, so a text with one stays as it is. */
function indentJson(text) {
    if (text === undefined || !/^\s*[[{]/.test(text) || /[\d.]{16}|\de[+-]?\d{3}\s*[,}\]]/i.test(text))
        return text;
    try {
        return JSON.stringify(JSON.parse(text), undefined, 2);
    }
    catch {
        return text;
    }
}
/** All from the first line that differs. */
function buildReplacementHunk({ before, after }) {
    const first = before.findIndex((line, at) => line !== after[at]);
    const from = first < 0 ? before.length : first;
    const lines = toSignedLines({ same: false, before: before.slice(from), after: after.slice(from) });
    return { before: from + 1, after: from + 1, lines };
}
const toSignedLines = ({ same, before, after }) => same ? before.map((line) => ` ${line}`) : [...before.map((line) => `-${line}`), ...after.map((line) => `+${line}`)];
/** The first lines that there is room for. A block that is cut keeps some of both its sides, and ends the diff. */
function truncateHunks(all) {
    const hunks = [];
    let [room, left, long] = [MAX_LINES, 0, 0];
    for (const hunk of all) {
        const lines = [];
        for (const block of splitBlocks(hunk.lines)) {
            const kept = truncateBlock(block, left > 0 ? 0 : room);
            const whole = toSignedLines(kept);
            if (!block.same)
                left += block.before.length + block.after.length - whole.length;
            room -= whole.length;
            long += whole.filter((line) => line.length > MAX_LINE_CHARS + 1).length;
            lines.push(...toSignedLines(truncateLines(kept)));
        }
        if (lines.length > 0)
            hunks.push({ ...hunk, lines });
    }
    const notes = [
        long > 0 && `Cut at "…" to ${formatCount(MAX_LINE_CHARS, 'character')} each: ${formatCount(long, 'long line')}.`,
        left > 0 && `Not shown: ${formatCount(left, 'more changed line')}.`,
    ];
    return { hunks, notes: notes.filter((note) => note !== false) };
}
function truncateBlock({ same, before, after }, room) {
    const first = same ? room : Math.min(before.length, Math.max(Math.ceil(room / 2), room - after.length));
    return { same, before: before.slice(0, first), after: after.slice(0, same ? room : room - first) };
}
/** A long line keeps the stretch where it starts to differ from the line beside it. */
function truncateLines({ same, before, after }) {
    const excerpt = (line, other = '') => {
        if (line.length <= MAX_LINE_CHARS)
            return line;
        let common = 0;
        while (!same && common < line.length && line[common] === other[common])
            common++;
        const from = common < MAX_LINE_CHARS / 2 ? 0 : common - MAX_LINE_CHARS / 10;
        const to = from + MAX_LINE_CHARS;
        return `${from > 0 ? '…' : ''}${line.slice(from, to).toWellFormed()}${to < line.length ? '…' : ''}`;
    };
    return {
        same,
        before: before.map((line, at) => excerpt(line, after[at])),
        after: after.map((line, at) => excerpt(line, before[at])),
    };
}
export function splitBlocks(lines) {
    const blocks = [];
    for (const line of lines) {
        const same = line.startsWith(' ');
        let block = blocks.at(-1);
        if (block?.same !== same)
            blocks.push((block = { same, before: [], after: [] }));
        if (!line.startsWith('+'))
            block.before.push(line.slice(1));
        if (!line.startsWith('-'))
            block.after.push(line.slice(1));
    }
    return blocks;
}
