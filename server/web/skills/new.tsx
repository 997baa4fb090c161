import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { SkillDetail } from '../../api/responses.ts';
import { ErrorAlert, LoadBoundary } from '../components/status.tsx';
import { apiPath, callApi, getSkillApiPath, useAction, useGet } from '../state/api.ts';
import { buildHref, useTitle } from '../state/route.ts';
import { SkillEditor, useUnsavedWarning } from './editor.tsx';

const NAME = /^[a-z0-9-]{1,64}$/;

export function NewSkillPage({ overrides }: { overrides?: string }): VNode {
  useTitle('New skill');
  return overrides ? <Override id={overrides} /> : <NewSkill templates={TEMPLATES} />;
}

function Override({ id }: { id: string }): VNode {
  const from = useGet<SkillDetail>(getSkillApiPath(id));
  return <LoadBoundary from={from}>{(skill) => <NewSkill overrides={id} templates={{ [id]: skill }} />}</LoadBoundary>;
}

function NewSkill({ overrides, templates }: { overrides?: string; templates: typeof TEMPLATES }): VNode {
  const [name, setName] = useState(overrides ?? '');
  const [chosen, choose] = useState(Object.keys(templates)[0] ?? '');
  const [draft, setDraft] = useState<string>();
  const { busy, error, act } = useAction();
  const content = draft ?? renderSkillFile(name, templates[chosen] ?? { description: '', body: '' });
  const override = overrides !== undefined;
  const isNamed = override || NAME.test(name);
  const isEdited = draft !== undefined;
  const navigate = useUnsavedWarning(isEdited || name !== (overrides ?? ''));
  const id = isNamed ? name : '';
  const nameTaken = { message: `A skill named "${name}" exists. Choose another name.` };
  const create = (): void =>
    act(async () => {
      if (!isNamed) return;
      await callApi('PUT', apiPath`/skills/${name}`, { content, override });
      navigate(buildHref(['skills', name]));
    });
  return (
    <>
      <div class="heading">
        <h1>{override ? `Override ${name}` : 'New skill'}</h1>
        <div class="buttons">
          <button class="solid" disabled={!isNamed} aria-busy={busy} onClick={create}>
            Create
          </button>
        </div>
      </div>
      {override ? (
        <p class="lead">
          This replaces the skill's text and description, and keeps its keywords for the router. Its gates, heading and
          other files are not copied.
        </p>
      ) : (
        <div class="filters fields">
          <label>
            Name: 1 to 64 lower-case letters, digits and hyphens
            <input
              value={name}
              aria-invalid={name !== '' && !isNamed}
              autocomplete="off"
              onInput={({ currentTarget: { value } }) => {
                setName(value);
                setDraft(draft && replaceSkillName(draft, value));
              }}
            />
          </label>
          <label>
            Template
            <select value={chosen} disabled={isEdited} onChange={(event) => choose(event.currentTarget.value)}>
              {Object.keys(templates).map((each) => (
                <option>{each}</option>
              ))}
            </select>
          </label>
        </div>
      )}
      <ErrorAlert error={error?.status === 428 ? nameTaken : error} />
      <SkillEditor id={id} label="SKILL.md" content={content} draft={{ override }} onInput={setDraft} onSave={create} />
    </>
  );
}

const TEMPLATES: Record<string, { description: string; body: string }> = {
  Procedure: {
    description: 'Says what this does, and when to use it. The router and the planner choose by these words.',
    body: '## Steps\n\n1. Find out what is asked for.\n2. Do the work.\n3. Check the result.\n\n## Done when\n\n- The result is checked.\n',
  },
  'Review checklist': {
    description: 'Reviews a kind of work against a checklist. Use it when such work must be judged.',
    body: '## Check\n\n- Is it correct?\n- Is anything missing?\n\n## Report\n\nGive a verdict, then the findings in order of harm, each with where it is and how to fix it.\n',
  },
  'House rules': {
    description: 'Holds the conventions for a kind of work. Use it whenever such work is written or changed.',
    body: '## Always\n\n- A rule, and the reason for it.\n\n## Never\n\n- A rule, and what to do instead.\n',
  },
};

/** Quotes values as JSON strings, which are valid YAML, so that a name such as `007` is not parsed as a number. */
function renderSkillFile(name: string, { description, body }: { description: string; body: string }): string {
  const scalar = (text: string): string =>
    /^[a-z][\w ,.-]*$/i.test(text) && !/^(true|false|null)$/i.test(text) ? text : JSON.stringify(text);
  return `---\nname: ${scalar(name)}\ndescription: ${scalar(description)}\n---\n\n${body}`;
}

const replaceSkillName = (text: string, name: string): string =>
  text.replace(/^name:.*$/m, () => renderSkillFile(name, { description: '', body: '' }).split('\n')[1] ?? '');
