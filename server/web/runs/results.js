import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { EmptyState, LoadBoundary } from '../components/notices.tsx';
import { FetchedText, TextBlock } from '../components/text.tsx';
import { apiPath, useGet } from '../state/api.ts';
import { hrefWithQuery } from '../state/route.ts';
export function MaskedNotice() {
    return (_jsx("p", { class: "notice", "data-health": "Concern", children: "A secret was masked in this step's output, so it is not exactly what the step wrote. An expression that reads it fails." }));
}
function describeUnfinished({ phase }) {
    if (phase === 'Failed')
        return 'The run has failed';
    return phase === 'Cancelled' ? 'The run was cancelled' : 'The run has not ended';
}
/** It names the step that the text is from, which is not the last one where the run has failed or still runs. */
export function OutputTab({ run }) {
    const loading = useGet(apiPath `/runs/${run.name}/output`, {
        reloadOn: `${run.phase} ${run.outputStep}`,
    });
    const succeeded = run.phase === 'Succeeded';
    return (_jsx(LoadBoundary, { from: loading, children: ({ text, step }) => {
            if (text === null)
                return (_jsxs(EmptyState, { title: "No output", children: ["No step has succeeded", run.finishedAt === undefined && ' yet', "."] }));
            const source = step === null ? ('the last step that succeeded') : (_jsxs(_Fragment, { children: ["step ", _jsx("a", { href: hrefWithQuery({ step, pane: 'output' }), children: step })] }));
            return (_jsxs(_Fragment, { children: [succeeded ? (_jsx("p", { class: "aside filters", children: _jsxs("span", { children: ["The output of ", source, "."] }) })) : (_jsxs("p", { class: "notice", "data-health": "Concern", children: [describeUnfinished(run), ", so this is not its final output. It is the output of ", source, "."] })), run.byId.get(step ?? '')?.masked && _jsx(MaskedNotice, {}), text ? _jsx(TextBlock, { text: text }) : _jsx(EmptyState, { title: "The output is empty" })] }));
        } }));
}
export function PatchTab({ run }) {
    return (_jsxs(_Fragment, { children: [run.phase !== 'Succeeded' && (_jsxs("p", { class: "notice", "data-health": "Concern", children: [describeUnfinished(run), ", so these are the changes so far, of the steps that have succeeded."] })), _jsx(FetchedText, { path: apiPath `/runs/${run.name}/patch`, reloadOn: `${run.phase} ${run.done}`, isPatch: true, absent: "No step that has succeeded has changed a file of a workspace." })] }));
}
