import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { useState } from 'preact/hooks';
import { toSideBySideRows } from '../../../client/diff/rows.ts';
import { useGet } from '../state/api.ts';
import { count } from './format.ts';
import { EmptyState, LoadBoundary } from './notices.tsx';
const INITIAL_CHARS = 40000;
/** In a hunk only the first character counts: `--- a` there is the removed line `-- a`, and no header. */
function renderPatchLines(patch) {
    let inHunk = false;
    const classifyLine = (line) => {
        if (line.startsWith('diff --git ')) {
            inHunk = false;
            return 'file';
        }
        if (inHunk && !line.startsWith('@@'))
            return { '+': 'added', '-': 'removed' }[line.charAt(0)];
        inHunk = line.startsWith('@@');
        return 'hunk';
    };
    return patch.split(/(?<=\n)/).map((line) => _jsx("span", { class: classifyLine(line), children: line }));
}
/** A long text is shown by stretches, since megabytes at once would freeze the tab. */
export function TextBlock({ text, isPatch }) {
    const [limit, setLimit] = useState(INITIAL_CHARS);
    const shown = text.slice(0, limit);
    return (_jsxs(_Fragment, { children: [_jsx("pre", { class: isPatch ? 'text patch' : 'text', children: isPatch ? renderPatchLines(shown) : shown }), text.length > limit && (_jsxs("button", { onClick: () => setLimit(limit * 4), children: ["Show more (", count(text.length - limit, 'character'), " left)"] }))] }));
}
/** An output or a patch, which is fetched again when `on` changes. */
export function FetchedText(props) {
    const { path, reloadOn, isPatch, absent } = props;
    const from = useGet(path, { reloadOn });
    return (_jsx(LoadBoundary, { from: from.fault?.status === 409 ? { ...from, value: undefined } : from, children: ({ text }) => text ? (_jsx(TextBlock, { text: text, isPatch: isPatch })) : (_jsx(EmptyState, { title: isPatch ? 'No file changes' : 'No output', children: absent })) }));
}
/** Each diff's texts side by side or, where there is no room, in one column. */
export function TextDiffs({ diffs }) {
    return (_jsx(_Fragment, { children: diffs.map(({ name, hunks, notes }) => (_jsxs("section", { class: "card text-diff", "aria-label": name, children: [_jsx("h3", { children: name }), hunks.map((hunk) => (_jsx("div", { class: "hunk", children: toSideBySideRows(hunk).map(({ before, after }) => (_jsxs(_Fragment, { children: [_jsx(DiffCell, { line: before, side: "before" }), _jsx(DiffCell, { line: after, side: "after" })] }))) }))), notes.map((note) => (_jsx("p", { class: "aside", children: note })))] }))) }));
}
function DiffCell({ line, side }) {
    if (!line)
        return _jsx("div", { class: "lacking" });
    const { number, sign, pieces } = line;
    return (_jsxs("div", { class: side, "data-sign": sign, children: [_jsx("small", { children: number }), _jsx("code", { children: sign }), _jsx("code", { children: pieces.map(({ text, marked }) => (marked ? _jsx("mark", { children: text }) : text)) })] }));
}
