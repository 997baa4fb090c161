import type { LocalRun } from '../../client/local/runs.ts';
import {
  executeLocalRun,
  type ExecutionControls,
  type ExecutionFrontend,
  type LocalExecutionOptions,
} from '../../client/local/runtime.ts';
import { buildRunView, RunReader } from '../../client/runs/reader.ts';
import { printManifest } from '../../core/parse/yaml.ts';
import { planToWorkflow } from '../../core/workflow/expand.ts';
import { showProgress } from '../output/progress.ts';
import { printRunResult } from '../output/run-result.ts';
import { toIo, type ExitCode, type OutputOptions, type Terminal } from '../output/terminal.ts';
import { createPrompter } from './prompter.ts';
import { QuestionQueue } from './questions.ts';

/** Executes a local run with progress and prompts, then prints its result. */
export async function executeInForeground(
  local: LocalRun,
  options: LocalExecutionOptions & OutputOptions,
  terminal: Terminal,
): Promise<ExitCode> {
  const attach = (controls: ExecutionControls): ExecutionFrontend => createFrontend(local.name, controls, terminal);
  await executeLocalRun(local, { ...options, attach }, toIo(terminal));
  const planned = await local.readPlanOnly();
  const render = planned && ((plan: string) => printManifest(planToWorkflow(planned.name, planned.spec, plan)));
  // Use a new signal, so that the result is read even after Ctrl-C.
  return printRunResult(await RunReader.open(local, new AbortController().signal), options, terminal, render);
}

function createFrontend(name: string, controls: ExecutionControls, terminal: Terminal): ExecutionFrontend {
  const progress = showProgress(name, terminal);
  const questions =
    terminal.keyboard &&
    new QuestionQueue({
      prompter: createPrompter({ input: terminal.keyboard(), output: terminal.stderr, progress }),
      send: (request) => controls.send(request),
      onDone: (error) => (error ? controls.fail(error) : controls.refresh()),
    });
  return {
    committed: (run) => progress.update(() => buildRunView(run)),
    progressed: (step, activity) => progress.activity(step, activity),
    ask(run) {
      questions?.update(run);
      return questions?.isAsking ?? false;
    },
    async close() {
      await questions?.close();
      progress.close();
    },
  };
}
