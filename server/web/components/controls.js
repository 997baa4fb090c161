import { jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { useLayoutEffect, useRef } from 'preact/hooks';
import { useAction } from '../state/api.ts';
import { hrefWithQuery, readHashRoute, replaceQuery } from '../state/route.ts';
import { formatNumber, toCssPercent, toSentenceCase } from './format.ts';
import { ErrorAlert } from './notices.tsx';
/** Links that set one field of the address. */
export function Tabs(props) {
    return (_jsx("nav", { class: "tabs", "aria-label": props.label, children: props.names.map((name) => (_jsx("a", { href: hrefWithQuery({ [props.field]: name }), "aria-current": name === props.current && 'true', children: toSentenceCase(name) }))) }));
}
export function SearchInput({ label, value = '', field = 'q', }) {
    return (_jsx("input", { type: "search", "aria-label": label, placeholder: field === 'q' ? `${label}  ( / )` : label, value: value, onInput: (event) => replaceQuery({ [field]: event.currentTarget.value }) }));
}
export function FilterSelect(props) {
    const { field, label, all, options, value = '' } = props;
    return (_jsxs("select", { "aria-label": label, value: value, onChange: (event) => replaceQuery({ [field]: event.currentTarget.value }), children: [_jsx("option", { value: "", children: all }), options.map((option) => (_jsx("option", { value: option, children: option })))] }));
}
export function MeterBar({ part, whole }) {
    return (_jsx("span", { class: "meter", "aria-hidden": "true", children: _jsx("span", { style: { width: toCssPercent(Math.min(part, whole), whole) } }) }));
}
/** One page of a long list, and the buttons that turn it. Its number is in the address, under `field`. */
export function usePagination(all, size = 50, field = 'page') {
    const wanted = Math.max(0, (Number.parseInt(readHashRoute().query[field] ?? '') || 1) - 1);
    const setPage = (index) => replaceQuery({ [field]: index > 0 ? String(index + 1) : '' });
    const last = Math.max(0, Math.ceil(all.length / size) - 1);
    const page = Math.min(wanted, last);
    const shown = all.slice(page * size, (page + 1) * size);
    const pager = last > 0 && (_jsxs("div", { class: "pager", children: [_jsxs("span", { children: [formatNumber(page * size + 1), "\u2013", formatNumber(page * size + shown.length), " of ", formatNumber(all.length)] }), _jsx("button", { disabled: page === 0, onClick: () => setPage(page - 1), children: "Previous" }), _jsx("button", { disabled: page === last, onClick: () => setPage(page + 1), children: "Next" })] }));
    return [shown, pager];
}
export function ConfirmDialog(props) {
    const { title, verb, danger, onConfirm, onClose, values = {}, onInput, children } = props;
    const dialog = useRef(null);
    const { busy, fault, act } = useAction();
    useLayoutEffect(() => {
        for (const field of dialog.current?.querySelectorAll('[name]') ?? [])
            field.value = values[field.name] ?? field.value;
        dialog.current?.showModal();
    }, []);
    const close = () => dialog.current?.close();
    return (_jsx("dialog", { ref: dialog, "aria-label": title, onClose: onClose, children: _jsxs("form", { onInput: (event) => onInput?.(Object.fromEntries(new FormData(event.currentTarget))), onSubmit: (event) => {
                event.preventDefault();
                const fields = new FormData(event.currentTarget);
                act(() => onConfirm(fields).then(close));
            }, children: [_jsx("h2", { children: title }), children, _jsx(ErrorAlert, { fault: fault }), _jsxs("div", { class: "buttons", children: [_jsx("button", { type: "button", onClick: close, children: "Back" }), _jsx("button", { class: danger ? 'danger solid' : 'solid', "aria-busy": busy, children: verb })] })] }) }));
}
