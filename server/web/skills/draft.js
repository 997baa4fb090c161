import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { useMemo, useState } from 'preact/hooks';
import { diffTexts } from '../../../client/diff/text-diff.ts';
import { baseName } from '../../../core/catalog/file-tree.ts';
import { ErrorAlert } from '../components/notices.tsx';
import { TextBlock, TextDiffs } from '../components/text.tsx';
import { apiPath, callApi, toWebRequestError } from '../state/api.ts';
import { restoreLineEndings, toLineFeeds } from './line-ends.ts';
const getEditorText = ({ content }) => (content === null ? null : toLineFeeds(content));
/** One file's edit. No step drops a text: whichever is replaced stays in `earlier` until it is discarded. */
export function useSkillDraft(first) {
    const [skill, setSkill] = useState(first);
    const [typed, setTyped] = useState();
    const [last, setLast] = useState();
    const [conflict, setConflict] = useState();
    const [earlier, setEarlier] = useState([]);
    const content = typed ?? getEditorText(skill);
    const isChanged = content !== getEditorText(skill) || conflict !== undefined;
    const keep = (title, text, isDraft) => {
        if (text !== null)
            setEarlier((all) => [...all.filter((each) => each.text !== text), { title, text, isDraft }]);
    };
    const keepDraft = () => (isChanged ? keep('Your unsaved text', content, true) : undefined);
    const discard = (one) => setEarlier((all) => all.filter((each) => each !== one));
    const settle = (now, how) => {
        setSkill(now);
        setConflict(undefined);
        setLast(how);
    };
    return {
        skill,
        content,
        isChanged,
        last,
        conflict,
        earlier,
        discard,
        edit: setTyped,
        async write(over) {
            const { path, content: stored } = over ?? skill;
            const edit = { path, content: restoreLineEndings(stored ?? '', content ?? '') };
            try {
                const body = over ? { ...edit, version: over.version } : { ...edit, restore: true };
                settle(await callApi('PUT', getSkillApiPath(skill.id), body), 'saved');
                if (over && getEditorText(over) !== getEditorText(skill))
                    keep('The text that you replaced', getEditorText(over), false);
            }
            catch (error) {
                if (toWebRequestError(error).status !== 409)
                    throw error;
                const found = await findEditConflict(skill);
                setConflict(found);
                if (!over && found.kind !== 'changed')
                    throw error;
            }
        },
        load(onDisk) {
            keepDraft();
            setTyped(undefined);
            settle(onDisk, 'loaded');
        },
        restore(one) {
            keepDraft();
            setTyped(one.text);
            discard(one);
        },
    };
}
export const getSkillApiPath = (id, file) => file ? apiPath `/skills/${id}?path=${file}` : apiPath `/skills/${id}`;
/** Nothing where there is no such file that can be changed. */
async function readEditable(id, file) {
    try {
        const skill = await callApi('GET', getSkillApiPath(id, file));
        return skill.editable ? skill : undefined;
    }
    catch (error) {
        if (toWebRequestError(error).status === 404)
            return undefined;
        throw error;
    }
}
/** What has become of the file that was opened. */
async function findEditConflict({ id, path, files, sharedFiles }) {
    const changed = await readEditable(id, path);
    if (changed)
        return { kind: 'changed', onDisk: changed };
    const now = await readEditable(id);
    const known = new Set([...files, ...sharedFiles]);
    const named = [...(now?.files ?? []), ...(now?.sharedFiles ?? [])].filter((file) => !known.has(file) && baseName(file) === baseName(path));
    const inSameFolder = named.find((file) => file.split('/').at(-2) === path.split('/').at(-2));
    const moved = named.length > 0 ? await readEditable(id, inSameFolder ?? named[0]) : undefined;
    return moved ? { kind: 'moved', onDisk: moved } : { kind: 'deleted' };
}
export function ConflictNotice({ path, conflict: { kind, onDisk }, onReplace, onLoad, onRestore, }) {
    const what = {
        changed: 'has changed since it was read. Your text is on the left, and the text on disk is on the right.',
        moved: `has been moved to ${onDisk?.path}. Your text is on the left, and the text on disk is on the right.`,
        deleted: 'has been deleted or moved since it was read. Your text is still here.',
    }[kind];
    return (_jsx(ErrorAlert, { fault: { message: `Not saved: ${path} ${what}` }, children: _jsxs("span", { class: "buttons", children: [onDisk && (_jsxs(_Fragment, { children: [_jsx("button", { onClick: () => onLoad(onDisk), children: "Load the newer text" }), _jsx("button", { class: "danger", onClick: () => onReplace(onDisk), children: "Replace it with mine" })] })), kind !== 'changed' && _jsx("button", { onClick: onRestore, children: "Save it at its old path" })] }) }));
}
export function ConflictDiff({ mine, onDisk }) {
    const diff = useMemo(() => diffTexts({ before: mine, after: toLineFeeds(onDisk.content ?? '') }), [mine, onDisk]);
    return _jsx("div", { class: "differences", children: diff && _jsx(TextDiffs, { diffs: [{ name: 'Lines that differ', ...diff }] }) });
}
export function TextOnDisk({ onDisk: { content } }) {
    return (_jsxs("label", { class: "source", children: [_jsx("span", { children: "On disk now" }), _jsx("textarea", { readOnly: true, spellcheck: false, value: toLineFeeds(content ?? '(It is not UTF-8 text.)') })] }));
}
export function ReplacedTextCard(props) {
    const { earlier, onEdit, onDiscard } = props;
    return (_jsxs("section", { class: "card padded earlier-text", "aria-label": earlier.title, children: [_jsx("h2", { children: earlier.title }), _jsx(TextBlock, { text: earlier.text }), _jsxs("div", { class: "buttons", children: [_jsx("button", { onClick: onEdit, children: "Put it in the editor" }), _jsx("button", { onClick: onDiscard, children: "Discard it" })] })] }));
}
