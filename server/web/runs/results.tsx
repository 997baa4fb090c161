import type { VNode } from 'preact';
import type { RunOutputResponse } from '../../api/responses.ts';
import { EmptyState, LoadBoundary } from '../components/notices.tsx';
import { FetchedText, TextBlock } from '../components/text.tsx';
import { apiPath, useGet } from '../state/api.ts';
import { hrefWithQuery } from '../state/route.ts';
import type { PolledRun } from './use-run.ts';

export function MaskedNotice(): VNode {
  return (
    <p class="notice" data-health="Concern">
      A secret was masked in this step's output, so it is not exactly what the step wrote. An expression that reads it
      fails.
    </p>
  );
}

function describeUnfinished({ phase }: PolledRun): string {
  if (phase === 'Failed') return 'The run has failed';
  return phase === 'Cancelled' ? 'The run was cancelled' : 'The run has not ended';
}

/** Names the step that produced the output, which is not the last step if the run has failed or is still running. */
export function OutputTab({ run }: { run: PolledRun }): VNode {
  const loading = useGet<RunOutputResponse>(apiPath`/runs/${run.name}/output`, {
    reloadOn: `${run.phase} ${run.outputStep}`,
  });
  const succeeded = run.phase === 'Succeeded';
  return (
    <LoadBoundary from={loading}>
      {({ text, step }) => {
        if (text === null)
          return (
            <EmptyState title="No output">No step has succeeded{run.finishedAt === undefined && ' yet'}.</EmptyState>
          );
        const source =
          step === null ? (
            'the last step that succeeded'
          ) : (
            <>
              step <a href={hrefWithQuery({ step, pane: 'output' })}>{step}</a>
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
            {text ? <TextBlock text={text} /> : <EmptyState title="The output is empty" />}
          </>
        );
      }}
    </LoadBoundary>
  );
}

export function PatchTab({ run }: { run: PolledRun }): VNode {
  return (
    <>
      {run.phase !== 'Succeeded' && (
        <p class="notice" data-health="Concern">
          {describeUnfinished(run)}, so these are the changes so far, of the steps that have succeeded.
        </p>
      )}
      <FetchedText
        path={apiPath`/runs/${run.name}/patch`}
        reloadOn={`${run.phase} ${run.done}`}
        isPatch
        absent="No step that has succeeded has changed a file of a workspace."
      />
    </>
  );
}
