import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { formatNumber } from '../components/format.ts';
import { DiagnosticList, EmptyState, LoadBoundary } from '../components/notices.tsx';
import { TextBlock } from '../components/text.tsx';
import { apiPath, callApi, useLoad } from '../state/api.ts';
import { BEFORE_NAVIGATE } from '../state/route.ts';
const PREVIEW_DEBOUNCE_MS = 300;
/** A file's text beside what a step would be told with it. */
export function SkillEditor({ id, label, content, draft, onInput, onSave, beside }) {
    const save = (event) => {
        if (!draft || event.key !== 's' || !(event.ctrlKey || event.metaKey))
            return;
        event.preventDefault();
        onSave();
    };
    return (_jsxs("div", { class: "halves", children: [_jsxs("label", { class: "source", children: [_jsx("span", { children: label }), _jsx("textarea", { value: content, readOnly: !draft, spellcheck: false, onInput: (event) => onInput(event.currentTarget.value), onKeyDown: save })] }), beside ?? (_jsxs("section", { "aria-label": "Preview", children: [_jsx("h2", { children: "What a step is told" }), id ? (_jsx(Preview, { id: id, body: draft ? { ...draft, content } : {} })) : (_jsx(EmptyState, { title: "No name yet", children: "Name the skill to see its preview." }))] }))] }));
}
function Preview({ id, body }) {
    const wanted = JSON.stringify([id, body]);
    const [debounced, setDebounced] = useState(wanted);
    useEffect(() => {
        const timer = setTimeout(() => setDebounced(wanted), PREVIEW_DEBOUNCE_MS);
        return () => clearTimeout(timer);
    }, [wanted]);
    const loading = useLoad('preview', () => callApi('POST', apiPath `/skills/${id}/preview`, body), {
        reloadOn: debounced,
    });
    return (_jsx(LoadBoundary, { from: loading.fault ? { ...loading, value: undefined } : loading, children: ({ prompt, tokens, problems }) => (_jsxs(_Fragment, { children: [_jsx(DiagnosticList, { problems: problems }), tokens && (_jsxs("p", { class: "aside", children: ["Estimated tokens: ", formatNumber(tokens.body), " in the body, ", formatNumber(tokens.listing), " in a listing,", ' ', formatNumber(tokens.resources), " in its files, ", formatNumber(tokens.shared), " in shared files"] })), prompt !== undefined && _jsx(TextBlock, { text: prompt })] })) }));
}
/**
 * Asks before unsaved text is left behind: by a link, by Back or Forward, or by closing the tab.
 * The function that it gives goes to an address without asking.
 */
export function useUnsavedWarning(unsaved) {
    const guard = useRef(undefined);
    useLayoutEffect(() => {
        if (!unsaved)
            return undefined;
        guard.current = new AbortController();
        const { signal } = guard.current;
        addEventListener('beforeunload', (event) => event.preventDefault(), { signal });
        addEventListener(BEFORE_NAVIGATE, stayUnlessConfirmed, { signal });
        return () => guard.current?.abort();
    }, [unsaved]);
    return (address) => {
        guard.current?.abort();
        location.assign(address);
    };
}
function stayUnlessConfirmed(event) {
    if (!confirm('Leave without saving your changes?'))
        event.preventDefault();
}
