import { expect, it, onTestFinished } from 'vitest';
import { API_VERSION } from '../../core/api/manifest.ts';
import type { Step } from '../../core/api/step.ts';
import { readCatalogText } from '../../core/catalog/catalog.ts';
import { loadCatalogFolder } from '../../core/catalog/load/folder.ts';
import { openCatalogSnapshot } from '../../core/catalog/pack/read.ts';
import { listRequiredParts } from '../../core/catalog/pin.ts';
import { toObjectDocument } from '../../core/parse/document.ts';
import { loadWorkflowObject } from '../../core/workflow/definition.ts';
import { expandWorkflow } from '../../core/workflow/expand.ts';
import { fakeAttempt } from '../../tests/support/attempt.ts';
import { expandPlan } from '../../tests/support/expand.ts';
import { startModelServer } from '../../tests/support/model-server.ts';
import { repository } from '../../tests/support/paths.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { executeStep } from './execute.ts';

it('offers the planner release_process for a release, and gives its text to the planned step alone', async () => {
  const server = await startModelServer({ reply: () => '{"steps": [{"description": "Do it."}]}' });
  onTestFinished(() => server.close());
  const shipped = loadCatalogFolder(`${repository}/config`);
  const spec = { goal: 'cut a patch release', model: 'openai/any' };
  const manifest = { apiVersion: API_VERSION, kind: 'Workflow', metadata: { name: 'release' }, spec };
  const { steps, snapshot } = expandWorkflow(loadWorkflowObject(toObjectDocument(manifest)), shipped);
  const { pin, parts } = snapshot;
  const inPod = (step: Step, mounts: string[] | 'bodies') => {
    const folder = scratch(Object.fromEntries(listRequiredParts(pin, mounts).map((name) => [name, parts.get(name)!])));
    return executeStep(fakeAttempt({ step, env: { SKILLWAVE_CATALOG_DIR: folder, OPENAI_BASE_URL: server.url } }));
  };

  const { output } = await inPod(steps[0]!, 'bodies');
  const pinned = openCatalogSnapshot(pin.digest, (name) => parts.get(name));
  const [planned] = expandPlan(spec, output, pinned, pin.digest).steps;
  await inPod(planned!, planned!.spec.skills);

  const body = readCatalogText(shipped, shipped.skills.get('release_process')!.body).trim();
  const [planning, working] = server.requests;
  expect(planning?.prompt).toContain('likeliest first\n\n- release_process: ');
  expect(planning?.text).not.toContain(body);
  expect(working?.text).toContain(body);
  expect(working?.text).toContain(spec.goal);
});
