import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Routed } from '../../api.ts';
import { api, call } from '../client.ts';
import { useAction } from '../load.ts';
import { Badge } from '../parts/badge.tsx';
import { Meter, usePage } from '../parts/controls.tsx';
import { Alert } from '../parts/states.tsx';
import { href } from '../route.ts';

export function RouterBox(): VNode {
  const [ranked, setRanked] = useState<Routed['skills']>();
  const { busy, fault, act } = useAction();
  const [shown, pager] = usePage(ranked ?? [], 8);
  return (
    <section class="card padded" aria-label="Router">
      <h2>Try the router</h2>
      <p class="aside">
        What would <code>skills: auto</code> choose? No model is called.
      </p>
      <form
        class="filters"
        onSubmit={(event) => {
          event.preventDefault();
          const task = new FormData(event.currentTarget).get('task');
          act(async () => setRanked((await call<Routed>('POST', api`/route`, { task })).skills));
        }}
      >
        <input name="task" aria-label="Task" placeholder="Describe a task" required autocomplete="off" />
        <button aria-busy={busy}>Route</button>
      </form>
      <Alert fault={fault} />
      <div role="status">
        {ranked?.length === 0 && <p>No skill fits this task.</p>}
        <ul class="shares">
          {shown.map(({ id, score, why, chosen }) => (
            <li>
              <span>
                <a href={href(['skills', id])}>{id}</a> {chosen && <Badge health="Complete" label="Chosen" />}
              </span>
              <Meter part={score} whole={ranked?.[0]?.score ?? 0} />
              <span class="figure">{score.toFixed(1)}</span>
              <small>{why}</small>
            </li>
          ))}
        </ul>
      </div>
      {pager}
    </section>
  );
}
