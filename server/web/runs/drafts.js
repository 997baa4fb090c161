import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { useState } from 'preact/hooks';
import { TextBlock } from '../components/text.tsx';
const KEY_PREFIX = 'draft ';
/** The drafts that the storage refused, as it does when it is full. They last until a reload. */
const unstored = new Map();
const getDraftKey = ({ run, startedAt, action, step, wait }) => KEY_PREFIX + JSON.stringify([run, startedAt, action, step, wait]);
const readDraft = (key) => unstored.get(key) ?? JSON.parse(sessionStorage.getItem(key) ?? 'null') ?? undefined;
export const loadDraft = (target) => readDraft(getDraftKey(target));
function listDrafts(run) {
    const keys = new Set([...Object.keys(sessionStorage), ...unstored.keys()]);
    const drafts = [...keys].flatMap((key) => (key.startsWith(KEY_PREFIX) ? (readDraft(key) ?? []) : []));
    return drafts.filter(({ target }) => target.run === run);
}
export function discardDraft(target) {
    sessionStorage.removeItem(getDraftKey(target));
    unstored.delete(getDraftKey(target));
}
export function saveDraft(draft) {
    discardDraft(draft.target);
    if (!Object.values(draft.fields).some(Boolean))
        return;
    try {
        sessionStorage.setItem(getDraftKey(draft.target), JSON.stringify(draft));
    }
    catch {
        unstored.set(getDraftKey(draft.target), draft);
    }
}
function canReopen({ startedAt, action, step, wait }, run) {
    if (!run || run.startedAt !== startedAt)
        return false;
    if (step === undefined)
        return run.actions.some((each) => each === action);
    const node = run.byId.get(step);
    return node !== undefined && (action === 'feedback' || (node.wait === wait && node.health === 'Blocked'));
}
/** Typed text whose dialog can't be opened again: its wait is over, or the run is gone. */
export function UnsentText({ name, run }) {
    const [, setDiscarded] = useState();
    const drafts = listDrafts(name).filter(({ target, fields }) => fields.note && !canReopen(target, run));
    return (_jsx(_Fragment, { children: drafts.map(({ target, subject, fields: { note = '' } }) => (_jsxs("section", { class: "card padded unsent", "aria-label": "Your text", children: [_jsx("h2", { children: "Your text is kept" }), _jsxs("p", { class: "aside said", children: ["You typed it for something that has since been decided, or is gone: ", subject] }), _jsx(TextBlock, { text: note }), _jsx("button", { onClick: () => {
                        discardDraft(target);
                        setDiscarded(target);
                    }, children: "Discard" })] }, getDraftKey(target)))) }));
}
