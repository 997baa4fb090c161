import type { VNode } from 'preact';
import type { SkillRow } from '../../api.ts';
import { count } from '../format.ts';
import { Badge } from '../parts/badge.tsx';

/** A skill's layer, gates, findings and `allowed-tools`. */
export function Traits({ skill }: { skill: SkillRow }): VNode {
  const { layer, overrides, gates, lacks, problems, allowedTools, modelInvocable } = skill;
  const errors = problems.filter(({ severity }) => severity === 'error').length;
  return (
    <div class="chips">
      <span class="chip" title="Its layer">
        {layer}
      </span>
      {overrides.length > 0 && <span class="chip overrides">Overrides {overrides.join(', ')}</span>}
      {gates.map((gate) =>
        lacks.includes(gate) ? (
          <Badge health="Blocked" label={`Gated off: lacks ${gate}`} />
        ) : (
          <span class="chip">Needs {gate}</span>
        ),
      )}
      {!modelInvocable && (
        <span class="chip" title="disable-model-invocation">
          Only when named
        </span>
      )}
      {errors > 0 && <Badge health="Failed" label={count(errors, 'error')} />}
      {problems.length > errors && <Badge health="Concern" label={count(problems.length - errors, 'warning')} />}
      {allowedTools.map((tool) => (
        <code class="chip tool" title="allowed-tools">
          {tool}
        </code>
      ))}
    </div>
  );
}
