import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { useState } from 'preact/hooks';
import { ErrorAlert, LoadBoundary } from '../components/notices.tsx';
import { apiPath, callApi, useAction, useGet } from '../state/api.ts';
import { buildHref, useTitle } from '../state/route.ts';
import { SkillEditor, useUnsavedWarning } from './editor.tsx';
const NAME = /^[a-z0-9-]{1,64}$/;
export function NewSkillPage({ overrides }) {
    useTitle('New skill');
    return overrides ? _jsx(Override, { id: overrides }) : _jsx(NewSkill, { templates: TEMPLATES });
}
function Override({ id }) {
    const loading = useGet(apiPath `/skills/${id}`);
    return (_jsx(LoadBoundary, { from: loading, children: ({ description, body }) => _jsx(NewSkill, { overrides: id, templates: { [id]: { description, body } } }) }));
}
function NewSkill({ overrides, templates }) {
    const [name, setName] = useState(overrides ?? '');
    const [chosen, choose] = useState(Object.keys(templates)[0] ?? '');
    const [draft, setDraft] = useState();
    const { busy, fault, act } = useAction();
    const content = draft ?? renderSkillFile(name, templates[chosen] ?? { description: '', body: '' });
    const isNamed = overrides !== undefined || NAME.test(name);
    const override = overrides !== undefined;
    const leave = useUnsavedWarning(draft !== undefined || name !== (overrides ?? ''));
    const create = () => act(async () => {
        if (!isNamed)
            return;
        await callApi('PUT', apiPath `/skills/${name}`, { content, override });
        leave(buildHref(['skills', name]));
    });
    return (_jsxs(_Fragment, { children: [_jsxs("div", { class: "heading", children: [_jsx("h1", { children: override ? `Override ${name}` : 'New skill' }), _jsx("div", { class: "buttons", children: _jsx("button", { class: "solid", disabled: !isNamed, "aria-busy": busy, onClick: create, children: "Create" }) })] }), override ? (_jsx("p", { class: "lead", children: "This replaces the skill's text and description, and keeps its keywords for the router. Its gates, heading and other files are not carried over." })) : (_jsxs("div", { class: "filters fields", children: [_jsxs("label", { children: ["Name: 1 to 64 lower-case letters, digits and hyphens", _jsx("input", { value: name, "aria-invalid": name !== '' && !isNamed, autocomplete: "off", onInput: ({ currentTarget: { value } }) => {
                                    setName(value);
                                    setDraft(draft && replaceSkillName(draft, value));
                                } })] }), _jsxs("label", { children: ["Template", _jsx("select", { value: chosen, disabled: draft !== undefined, onChange: (event) => choose(event.currentTarget.value), children: Object.keys(templates).map((each) => (_jsx("option", { children: each }))) })] })] })), _jsx(ErrorAlert, { fault: fault?.status === 428 ? { message: `A skill named "${name}" exists. Choose another name.` } : fault }), _jsx(SkillEditor, { id: isNamed ? name : '', label: "SKILL.md", content: content, draft: { override }, onInput: setDraft, onSave: create })] }));
}
const TEMPLATES = {
    Procedure: {
        description: 'Says what this does, and when to use it. The router and the planner choose by these words.',
        body: '## Steps\n\n1. Find out what is asked for.\n2. Do the work.\n3. Check the result.\n\n## Done when\n\n- The result is checked.\n',
    },
    'Review checklist': {
        description: 'Reviews a kind of work against a checklist. Use it when such work must be judged.',
        body: '## Check\n\n- Is it correct?\n- Is anything missing?\n\n## Report\n\nGive a verdict, then the findings in order of harm, each with where it is and how to mend it.\n',
    },
    'House rules': {
        description: 'Holds the conventions for a kind of work. Use it whenever such work is written or changed.',
        body: '## Always\n\n- A rule, and the reason for it.\n\n## Never\n\n- A rule, and what to do instead.\n',
    },
};
/** A JSON string is YAML too, and keeps a name such as `007` from being read as a number. */
function renderSkillFile(name, { description, body }) {
    const scalar = (text) => /^[a-z][\w ,.-]*$/i.test(text) && !/^(true|false|null)$/i.test(text) ? text : JSON.stringify(text);
    return `---\nname: ${scalar(name)}\ndescription: ${scalar(description)}\n---\n\n${body}`;
}
/** The text with its `name:` line changed. */
const replaceSkillName = (text, name) => text.replace(/^name:.*$/m, () => renderSkillFile(name, { description: '', body: '' }).split('\n')[1] ?? '');
