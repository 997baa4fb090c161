import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { baseName, parentFolder } from '../../../core/catalog/file-tree.ts';
import { Badge } from '../components/badge.tsx';
import { ConfirmDialog } from '../components/controls.tsx';
import { EmptyState, ErrorAlert, LoadBoundary } from '../components/notices.tsx';
import { apiPath, callApi, useAction, useGet } from '../state/api.ts';
import { buildHref, hrefWithQuery, readHashRoute, useTitle } from '../state/route.ts';
import { ConflictDiff, ConflictNotice, getSkillApiPath, ReplacedTextCard, TextOnDisk, useSkillDraft, } from './draft.tsx';
import { SkillEditor, useUnsavedWarning } from './editor.tsx';
import { SkillChips } from './list.tsx';
export function SkillPage({ id, query }) {
    const loading = useGet(getSkillApiPath(id, query.file));
    useTitle(id);
    return _jsx(LoadBoundary, { from: loading, children: (skill) => _jsx(Skill, { first: skill }, skill.path) });
}
function describeState({ isChanged, last, skill, earlier }) {
    if (isChanged)
        return 'Not saved';
    if (last === 'loaded' && earlier.length > 0)
        return 'This is the text on disk. Yours is kept below.';
    if (last === 'saved')
        return skill.loads ? 'Saved. The next run uses it.' : 'Saved, but the skill does not load.';
    return undefined;
}
function Skill({ first }) {
    const draft = useSkillDraft(first);
    const { skill, content, isChanged, conflict, earlier } = draft;
    const { id, path, editable, loads, files, sharedFiles } = skill;
    const [deleting, setDeleting] = useState(false);
    const { busy, fault, act } = useAction();
    const leave = useUnsavedWarning(isChanged || earlier.some(({ isDraft }) => isDraft));
    // A file that does not load may need only to be written again, as UTF-8.
    const maySave = content !== null && (isChanged || !loads);
    const save = () => (maySave ? act(() => draft.write(skill)) : undefined);
    useEffect(() => {
        // A save can change the id or the path. The address follows without a new view, which would drop the kept texts.
        if (id !== first.id || path !== first.path)
            history.replaceState(history.state, '', buildHref(['skills', id], { file: readHashRoute().query.file && path }));
    }, [id, path]);
    return (_jsxs(_Fragment, { children: [_jsxs("div", { class: "heading", children: [_jsx("h1", { children: id }), !loads && _jsx(Badge, { health: "Failed", label: "Does not load" }), _jsx("span", { class: "aside", role: "status", children: describeState(draft) }), _jsxs("div", { class: "buttons", children: [editable && loads && (_jsx("button", { class: "danger", onClick: () => setDeleting(true), children: "Delete" })), editable ? (_jsx("button", { class: "solid", disabled: !maySave, "aria-busy": busy, onClick: save, title: "Ctrl+S", children: "Save" })) : (_jsx(ReadOnly, { id: id }))] })] }), _jsx("p", { class: "lead", children: skill.description }), _jsx(SkillChips, { skill: skill }), deleting && (_jsx(DeleteDialog, { skill: skill, onDeleted: () => leave(buildHref(['skills'])), onClose: () => setDeleting(false) })), _jsx(ErrorAlert, { fault: fault }), conflict && (_jsx(ConflictNotice, { path: path, conflict: conflict, onReplace: (onDisk) => act(() => draft.write(onDisk)), onLoad: (onDisk) => act(async () => draft.load(onDisk)), onRestore: () => act(() => draft.write(undefined)) })), earlier.map((one) => (_jsx(ReplacedTextCard, { earlier: one, onEdit: () => draft.restore(one), onDiscard: () => draft.discard(one) }))), conflict?.onDisk && _jsx(ConflictDiff, { mine: content ?? '', onDisk: conflict.onDisk }), !conflict && files.length + sharedFiles.length > 1 && _jsx(FileList, { skill: skill }), content === null ? (_jsx(EmptyState, { title: "This file is no text", children: "No model is given it." })) : (_jsx(SkillEditor, { id: id, label: sharedFiles.includes(path) ? `${path} (other skills may read it too)` : path, content: content, draft: editable ? { path } : undefined, onInput: draft.edit, onSave: save, beside: conflict?.onDisk && _jsx(TextOnDisk, { onDisk: conflict.onDisk }) }))] }));
}
function ReadOnly({ id }) {
    const folder = useGet(apiPath `/skills`).value?.folder;
    return (_jsxs(_Fragment, { children: [_jsx("span", { class: "aside", children: "Read-only" }), folder !== undefined && (_jsxs("a", { class: "button", href: buildHref(['new-skill'], { overrides: id }), children: ["Override in ", folder] }))] }));
}
/** Every file that a skill can read, by folder. */
function FileList({ skill: { files, sharedFiles, path, source } }) {
    const list = useRef(null);
    useLayoutEffect(() => {
        const current = list.current?.querySelector('[aria-current=true]');
        if (current)
            list.current?.scrollTo(0, current.offsetTop - list.current.clientHeight / 2);
    }, [path]);
    return (_jsxs("nav", { ref: list, class: "card file-list", "aria-label": "Files", children: [_jsx(FileGroup, { title: "Its files", files: files, base: parentFolder(source), current: path }), sharedFiles.length > 0 && (_jsx(FileGroup, { title: "Shared files", files: sharedFiles, base: parentFolder(parentFolder(source)), current: path }))] }));
}
/** Folders are named from `base`, where they lie below it. */
function FileGroup({ title, files, base, current, }) {
    const folders = new Map();
    for (const file of files) {
        const folder = folders.get(parentFolder(file)) ?? [];
        folders.set(parentFolder(file), folder);
        folder.push(file);
    }
    const shortened = (folder) => `${folder}/`.startsWith(`${base}/`) ? folder.slice(base.length + 1) : folder;
    return (_jsxs("section", { "aria-label": title, children: [_jsxs("h2", { children: [title, " (", files.length, ")"] }), [...folders].map(([folder, inFolder]) => (_jsxs("div", { class: "folder", children: [shortened(folder) !== '' && _jsxs("h3", { children: [shortened(folder), "/"] }), inFolder.map((file) => (_jsx("a", { href: hrefWithQuery({ file }), "aria-label": file, title: file, "aria-current": file === current && 'true', children: baseName(file) })))] })))] }));
}
/** Lists the files that would go, and sends that list, so that no other file does. */
function DeleteDialog({ skill: { id, layer, overrides }, onDeleted, onClose }) {
    const { value: plan, fault } = useGet(apiPath `/skills/${id}/deletion`);
    if (!plan) {
        return (_jsx(ErrorAlert, { fault: fault, children: _jsx("button", { onClick: onClose, children: "Close" }) }));
    }
    const { files, kept, replacedBy } = plan;
    const remove = async () => {
        await callApi('DELETE', apiPath `/skills/${id}`, { files });
        onDeleted();
    };
    const next = replacedBy ?? (overrides.length > 0 && `the layer ${overrides.at(-1)}`);
    return (_jsxs(ConfirmDialog, { title: `Delete ${id}?`, verb: "Delete", danger: true, onConfirm: remove, onClose: onClose, children: [_jsxs("p", { children: ["These files are removed from ", layer, ". That can't be undone."] }), _jsx("pre", { class: "text said deleted-files", children: files.map(({ path }) => path).join('\n') }), kept.length > 0 && (_jsxs(_Fragment, { children: [_jsx("p", { children: "These stay, because they are in use:" }), _jsx("pre", { class: "text said", children: kept.map(({ path, usedBy }) => `${path} (${usedBy.join(', ')})`).join('\n') })] })), next && _jsxs("p", { children: ["Runs will then get this skill from ", next, "."] })] }));
}
