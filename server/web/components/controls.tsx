import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { useAction } from '../state/api.ts';
import { hrefWithQuery, readHashRoute, replaceQuery } from '../state/route.ts';
import { formatNumber, toCssPercent, toSentenceCase } from './format.ts';
import { ErrorAlert } from './status.tsx';

/** Links that set one query field. */
export function Tabs(props: { field: string; names: readonly string[]; current: string; label: string }): VNode {
  return (
    <nav class="tabs" aria-label={props.label}>
      {props.names.map((name) => (
        <a href={hrefWithQuery({ [props.field]: name })} aria-current={name === props.current && 'true'}>
          {toSentenceCase(name)}
        </a>
      ))}
    </nav>
  );
}

export function SearchInput({ label, field = 'q' }: { label: string; field?: string }): VNode {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={field === 'q' ? `${label}  ( / )` : label}
      value={readHashRoute().query[field] ?? ''}
      onInput={(event) => replaceQuery({ [field]: event.currentTarget.value })}
    />
  );
}

/** Sets one query field. `all` is the label of the empty choice. */
export function FilterSelect(props: { field: string; label: string; all: string; options: readonly string[] }): VNode {
  const { field, label, all, options } = props;
  const value = readHashRoute().query[field] ?? '';
  return (
    <select aria-label={label} value={value} onChange={(event) => replaceQuery({ [field]: event.currentTarget.value })}>
      <option value="">{all}</option>
      {options.map((option) => (
        <option value={option}>{option}</option>
      ))}
    </select>
  );
}

export function MeterBar({ part, whole }: { part: number; whole: number }): VNode {
  return (
    <span class="meter" aria-hidden="true">
      <span style={{ width: toCssPercent(Math.min(part, whole), whole) }} />
    </span>
  );
}

/** Returns one page of a list, and its pager. The page number is in the query field `field`. */
export function usePagination<T>(all: readonly T[], size = 50, field = 'page'): [T[], VNode | false] {
  const wanted = Math.max(0, (Number.parseInt(readHashRoute().query[field] ?? '') || 1) - 1);
  const setPage = (index: number): void => replaceQuery({ [field]: index > 0 ? String(index + 1) : '' });
  const last = Math.max(0, Math.ceil(all.length / size) - 1);
  const page = Math.min(wanted, last);
  const shown = all.slice(page * size, (page + 1) * size);
  const pager = last > 0 && (
    <div class="pager">
      <span>
        {formatNumber(page * size + 1)}–{formatNumber(page * size + shown.length)} of {formatNumber(all.length)}
      </span>
      <button disabled={page === 0} onClick={() => setPage(page - 1)}>
        Previous
      </button>
      <button disabled={page === last} onClick={() => setPage(page + 1)}>
        Next
      </button>
    </div>
  );
  return [shown, pager];
}

interface ConfirmProps {
  title: string;
  verb: string;
  danger?: boolean;
  /** The dialog closes when this resolves, and shows the error if it rejects. */
  onConfirm: (fields: FormData) => Promise<unknown>;
  onClose: () => void;
  /** The initial values of the form's fields, by name. `onInput` gets every change. */
  values?: Record<string, string>;
  onInput?: (values: Record<string, string>) => void;
  children?: ComponentChildren;
}

export function ConfirmDialog(props: ConfirmProps): VNode {
  const { title, verb, danger, onConfirm, onClose, values = {}, onInput, children } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const { busy, error, act } = useAction();
  useLayoutEffect(() => {
    for (const field of dialog.current?.querySelectorAll<HTMLInputElement>('[name]') ?? [])
      field.value = values[field.name] ?? field.value;
    dialog.current?.showModal();
  }, []);
  const close = (): void => dialog.current?.close();
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <form
        onInput={(event) => onInput?.(Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>)}
        onSubmit={(event) => {
          event.preventDefault();
          const fields = new FormData(event.currentTarget);
          act(() => onConfirm(fields).then(close));
        }}
      >
        <h2>{title}</h2>
        {children}
        <ErrorAlert error={error} />
        <div class="buttons">
          <button type="button" onClick={close}>
            Back
          </button>
          <button class={danger ? 'danger solid' : 'solid'} aria-busy={busy}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}
