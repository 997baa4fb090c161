import type { VNode } from 'preact';
import { SIDES } from '../../../diff/both.ts';
import type { Comparison, StepInDetail } from '../../../diff/comparison.ts';
import { stepFacts, textsOf } from '../../../diff/words.ts';
import { api } from '../client.ts';
import { useGet } from '../load.ts';
import { Loaded } from '../parts/states.tsx';
import { Facts, OutcomeBadge } from './facts.tsx';
import { TextDiffs } from './lines.tsx';

export function ComparedStep({ runs, id }: { runs: Comparison; id: string }): VNode {
  const path = api`/runs/${runs.before.name}/diff/${runs.after.name}/steps/${id}`;
  const loading = useGet<Pick<Comparison, 'details'>>(path, { on: runs });
  return <Loaded from={loading}>{({ details }) => details.map((step) => <Detail runs={runs} step={step} />)}</Loaded>;
}

function Detail({ runs, step }: { runs: Comparison; step: StepInDetail }): VNode {
  const { id, outcome, before, after } = step;
  const texts = textsOf(step);
  return (
    <section class="stacked" aria-label={`Step ${id}`}>
      <h2>
        {id} <OutcomeBadge outcome={outcome} />
      </h2>
      {!step.item && (after ?? before)?.item && <p class="aside said">Item: {(after ?? before)?.item}</p>}
      {SIDES.map(
        (side) =>
          step[side]?.message && (
            <p class="notice said" data-health={step[side].phase === 'Failed' ? 'Failed' : 'Concern'}>
              {runs[side].name}: {step[side].message}
            </p>
          ),
      )}
      <TextDiffs diffs={texts} />
      {texts.length === 0 && <p class="aside">No text differs.</p>}
      <Facts runs={runs} facts={stepFacts(step)} steps={{ before: before?.id, after: after?.id }} />
    </section>
  );
}
