import type { VNode } from 'preact';
import type { DeletionPlan, OpenedSkill } from '../../skills/types.ts';
import { api, call } from '../client.ts';
import { useGet } from '../load.ts';
import { Confirm } from '../parts/controls.tsx';
import { Alert } from '../parts/states.tsx';

interface Props {
  skill: OpenedSkill;
  onDeleted: () => void;
  onClose: () => void;
}

/** Lists the files that would go, and sends that list, so that no other file does. */
export function Deletion({ skill: { id, layer, overrides }, onDeleted, onClose }: Props): VNode | null {
  const { value: plan, fault } = useGet<DeletionPlan>(api`/skills/${id}/deletion`);
  if (!plan) {
    return (
      <Alert fault={fault}>
        <button onClick={onClose}>Close</button>
      </Alert>
    );
  }
  const { files, kept, replacedBy } = plan;
  const remove = async (): Promise<void> => {
    await call('DELETE', api`/skills/${id}`, { files });
    onDeleted();
  };
  const next = replacedBy ?? (overrides.length > 0 && `the layer ${overrides.at(-1)}`);
  return (
    <Confirm title={`Delete ${id}?`} verb="Delete" danger onConfirm={remove} onClose={onClose}>
      <p>These files are removed from {layer}. That can't be undone.</p>
      <pre class="text said deleted-files">{files.map(({ path }) => path).join('\n')}</pre>
      {kept.length > 0 && (
        <>
          <p>These stay, because they are in use:</p>
          <pre class="text said">{kept.map(({ path, usedBy }) => `${path} (${usedBy.join(', ')})`).join('\n')}</pre>
        </>
      )}
      {next && <p>Runs will then get this skill from {next}.</p>}
    </Confirm>
  );
}
