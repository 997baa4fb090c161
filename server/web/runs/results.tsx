import type { VNode } from 'preact';
import type { RunOutputResponse } from '../../api/responses.ts';
import { EmptyState, LoadBoundary, Notice } from '../components/status.tsx';
import { FetchedText, TextBlock } from '../components/text.tsx';
import { apiPath, useGet } from '../state/api.ts';
import { hrefWithQuery } from '../state/route.ts';
import type { PolledRun } from './use-run.ts';

export function MaskedNotice(): VNode {
  return <Notice>A secret was masked in this step's output. An expression that reads the output fails.</Notice>;
}

function describeUnfinished({ phase }: PolledRun): string {
  if (phase === 'Failed') return 'The run has failed';
  return phase === 'Cancelled' ? 'The run was cancelled' : 'The run has not ended';
}

/** Names the step that produced the output, which is not the last step if the run has failed or is still running. */
export function OutputTab({ run }: { run: PolledRun }): VNode {
  const reloadOn = `${run.phase} ${run.outputStep}`;
  const loading = useGet<RunOutputResponse>(apiPath`/runs/${run.name}/output`, { reloadOn });
  return <LoadBoundary from={loading}>{(output) => <Output run={run} {...output} />}</LoadBoundary>;
}

function Output({ run, text, step }: RunOutputResponse & { run: PolledRun }): VNode {
  const yet = run.finishedAt === undefined && ' yet';
  if (text === null) return <EmptyState title="No output">No step has succeeded{yet}.</EmptyState>;
  const link = step !== null && <a href={hrefWithQuery({ step, pane: 'output' })}>{step}</a>;
  const source = link ? <>step {link}</> : 'the last step that succeeded';
  return (
    <>
      {run.phase === 'Succeeded' ? (
        <p class="aside filters">
          <span>The output of {source}.</span>
        </p>
      ) : (
        <Notice>
          {describeUnfinished(run)}, so this is not its final output. It is the output of {source}.
        </Notice>
      )}
      {run.byId.get(step ?? '')?.masked && <MaskedNotice />}
      {text ? <TextBlock text={text} /> : <EmptyState title="The output is empty" />}
    </>
  );
}

export function PatchTab({ run }: { run: PolledRun }): VNode {
  return (
    <>
      {run.phase !== 'Succeeded' && (
        <Notice>{describeUnfinished(run)}, so these are the changes so far, of the steps that have succeeded.</Notice>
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
