import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { SkillDetail } from '../../api.ts';
import { api, call } from '../client.ts';
import { useAction, useGet } from '../load.ts';
import { Alert, Loaded } from '../parts/states.tsx';
import { href, useTitle } from '../route.ts';
import { Editor } from './editor.tsx';
import { renamed, skillFile, TEMPLATES } from './templates.ts';
import { useUnsaved } from './unsaved.ts';

const NAME = /^[a-z0-9-]{1,64}$/;

export function NewSkillPage({ overrides }: { overrides?: string }): VNode {
  useTitle('New skill');
  return overrides ? <Override id={overrides} /> : <NewSkill templates={TEMPLATES} />;
}

function Override({ id }: { id: string }): VNode {
  const loading = useGet<SkillDetail>(api`/skills/${id}`);
  return (
    <Loaded from={loading}>
      {({ description, body }) => <NewSkill overrides={id} templates={{ [id]: { description, body } }} />}
    </Loaded>
  );
}

function NewSkill({ overrides, templates }: { overrides?: string; templates: typeof TEMPLATES }): VNode {
  const [name, setName] = useState(overrides ?? '');
  const [chosen, choose] = useState(Object.keys(templates)[0] ?? '');
  const [draft, setDraft] = useState<string>();
  const { busy, fault, act } = useAction();
  const content = draft ?? skillFile(name, templates[chosen] ?? { description: '', body: '' });
  const isNamed = overrides !== undefined || NAME.test(name);
  const override = overrides !== undefined;
  const leave = useUnsaved(draft !== undefined || name !== (overrides ?? ''));
  const create = (): void =>
    act(async () => {
      if (!isNamed) return;
      await call('PUT', api`/skills/${name}`, { content, override });
      leave(href(['skills', name]));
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
          other files are not carried over.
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
                setDraft(draft && renamed(draft, value));
              }}
            />
          </label>
          <label>
            Template
            <select
              value={chosen}
              disabled={draft !== undefined}
              onChange={(event) => choose(event.currentTarget.value)}
            >
              {Object.keys(templates).map((each) => (
                <option>{each}</option>
              ))}
            </select>
          </label>
        </div>
      )}
      <Alert
        fault={fault?.status === 428 ? { message: `A skill named "${name}" exists. Choose another name.` } : fault}
      />
      <Editor
        id={isNamed ? name : ''}
        label="SKILL.md"
        content={content}
        draft={{ override }}
        onInput={setDraft}
        onSave={create}
      />
    </>
  );
}
