import type { VNode } from 'preact';
import type { RoutedSkill } from '../../../../core/routing/outcome.ts';
import type { Routing } from '../../skills/types.ts';
import { api, call } from '../client.ts';
import { sentence } from '../format.ts';
import { useLoad } from '../load.ts';
import { Badge } from '../parts/badge.tsx';
import { Meter, usePage } from '../parts/controls.tsx';
import { Alert } from '../parts/states.tsx';
import { href, refine } from '../route.ts';
import type { Query } from '../route.ts';

/** The address keeps the task that was routed, and under `typed` any other text in the field, so Back restores both. */
export function RouterBox({ query: { task = '', typed, page } }: { query: Query }): VNode {
  const { value, fault, reload } = useLoad(`route ${task}`, async () =>
    task ? (await call<Routing>('POST', api`/route`, { task })).skills : undefined,
  );
  const [shown, pager] = usePage(value ?? [], 8, 'routerPage');
  return (
    <section class="card padded router" aria-label="Router">
      <h2>Try the router</h2>
      <p class="aside">
        What would <code>skills: auto</code> choose? No model is called.
      </p>
      <form
        class="filters"
        onSubmit={(event) => {
          event.preventDefault();
          refine({ task: (typed ?? task).trim(), typed: '', routerPage: '', page });
          reload();
        }}
      >
        <input
          aria-label="Task"
          placeholder="Describe a task"
          required
          autocomplete="off"
          value={typed ?? task}
          onInput={({ currentTarget: { value: text } }) => refine({ typed: text, task: text && task, page })}
        />
        <button aria-busy={task !== '' && !value && !fault}>Route</button>
      </form>
      <Alert fault={fault} />
      <div role="status">
        {value?.length === 0 && <p>No skill fits this task.</p>}
        {value?.some(({ leftOut }) => leftOut) && !value.some(({ chosen }) => chosen) && (
          <p>The step would run with no skill.</p>
        )}
        <ul class="shares">
          {shown.map((skill) => (
            <Ranked skill={skill} best={value?.[0]?.score ?? 0} />
          ))}
        </ul>
      </div>
      {pager}
    </section>
  );
}

function Ranked({
  skill: { id, score, why, chosen, leftOut, needs },
  best,
}: {
  skill: RoutedSkill;
  best: number;
}): VNode {
  return (
    <li>
      <span>
        <a href={href(['skills', id])}>{id}</a> {leftOut && <Badge health="Blocked" label="Left out" />}
        {chosen &&
          (needs ? <Badge health="Concern" label="If not gated off" /> : <Badge health="Complete" label="Chosen" />)}
      </span>
      <Meter part={score} whole={best} />
      <span class="figure">{score.toFixed(1)}</span>
      <small>
        {leftOut && `A run leaves it out: ${leftOut}. `}
        {needs && `A run uses it only if its workers have ${needs.join(' and ')}. `}
        {leftOut || needs ? sentence(why) : why}
      </small>
    </li>
  );
}
