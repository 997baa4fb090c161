import type { VNode } from 'preact';
import type { RunOutput } from '../../api.ts';
import { api } from '../client.ts';
import { useGet } from '../load.ts';
import { Empty, Loaded } from '../parts/states.tsx';
import { FetchedText, Text } from '../parts/text.tsx';
import { here } from '../route.ts';
import type { Run } from './use-run.ts';

export function MaskedNotice(): VNode {
  return (
    <p class="notice" data-health="Concern">
      A secret was masked in this step's output, so it is not exactly what the step wrote. An expression that reads it
      fails.
    </p>
  );
}

function describeUnfinished({ phase }: Run): string {
  if (phase === 'Failed') return 'The run has failed';
  return phase === 'Cancelled' ? 'The run was cancelled' : 'The run has not ended';
}

/** It names the step that the text is from, which is not the last one where the run has failed or still runs. */
export function OutputTab({ run }: { run: Run }): VNode {
  const loading = useGet<RunOutput>(api`/runs/${run.name}/output`, { on: `${run.phase} ${run.outputStep}` });
  const succeeded = run.phase === 'Succeeded';
  return (
    <Loaded from={loading}>
      {({ text, step }) => {
        if (text === null)
          return <Empty title="No output">No step has succeeded{run.finishedAt === undefined && ' yet'}.</Empty>;
        const source =
          step === null ? (
            'the last step that succeeded'
          ) : (
            <>
              step <a href={here({ step, pane: 'output' })}>{step}</a>
            </>
          );
        return (
          <>
            {succeeded ? (
              <p class="aside filters">
                <span>The output of {source}.</span>
              </p>
            ) : (
              <p class="notice" data-health="Concern">
                {describeUnfinished(run)}, so this is not its final output. It is the output of {source}.
              </p>
            )}
            {run.byId.get(step ?? '')?.masked && <MaskedNotice />}
            {text ? <Text text={text} /> : <Empty title="The output is empty" />}
          </>
        );
      }}
    </Loaded>
  );
}

export function PatchTab({ run }: { run: Run }): VNode {
  return (
    <>
      {run.phase !== 'Succeeded' && (
        <p class="notice" data-health="Concern">
          {describeUnfinished(run)}, so these are the changes so far, of the steps that have succeeded.
        </p>
      )}
      <FetchedText
        path={api`/runs/${run.name}/patch`}
        on={`${run.phase} ${run.done}`}
        isPatch
        absent="No step that has succeeded has changed a file of a workspace."
      />
    </>
  );
}
