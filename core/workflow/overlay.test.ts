import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { catchInputError, smallCatalog } from '../../tests/support/workflow.ts';
import { API_VERSION } from '../api/manifest.ts';
import { readDocuments, toObjectDocument, type InputDocument } from '../parse/document.ts';
import { loadTemplateObject, loadWorkflowDocuments, loadWorkflowObject } from './definition.ts';
import { expandWorkflow } from './expand.ts';
import { applyTemplate } from './overlay.ts';

const steps = [{ id: 'a', description: 'On {topic}, {tone}.' }];
const base = { inputs: { topic: null, tone: 'dry' }, defaults: { agent: 'echo', retries: 1 }, steps };
const object = (kind: string, name: string, spec: object) => ({
  apiVersion: API_VERSION,
  kind,
  metadata: { name },
  spec,
});
const template = (spec: object = {}, name = 'nightly') => object('WorkflowTemplate', name, { ...base, ...spec });
const workflow = (spec: object = {}) =>
  object('Workflow', 'once', { templateRef: { name: 'nightly' }, inputs: { topic: 'x' }, ...spec });

function fromFile(objects: object[], overrides = {}) {
  const documents = readDocuments(objects.map((one) => stringify(one)).join('---\n'), 'w.yaml');
  return loadWorkflowDocuments(documents as [InputDocument], 'w', overrides);
}
const run = (objects: object[], overrides = {}) =>
  expandWorkflow(fromFile(objects, overrides).definition, smallCatalog());

describe('a Workflow with templateRef', () => {
  it("overrides the template's fields with its own, and drops the schedule", () => {
    const own = {
      templateRef: { name: 't' },
      inputs: { topic: '' },
      defaults: { retries: 0 },
      budget: { usd: 2 },
      model: 'echo',
    };
    expect(
      applyTemplate(own, { ...base, budget: { usd: 1, tokens: 5 }, timeout: '1h', schedule: { cron: '@daily' } }),
    ).toEqual({
      inputs: { topic: '', tone: 'dry' },
      defaults: { agent: 'echo', retries: 0 },
      budget: { usd: 2, tokens: 5 },
      model: 'echo',
      timeout: '1h',
      steps,
    });
  });

  it('finds its template in the same file, before or after it, and flags win over both', () => {
    for (const objects of [
      [template({}, 'other'), template(), workflow()],
      [workflow(), template()],
    ]) {
      expect(run(objects, { inputs: { tone: 'warm' } })).toMatchObject({
        inputs: { topic: 'x', tone: 'warm' },
        policy: { template: 'nightly' },
      });
    }
  });

  it("imports a template's source, with its topic", () => {
    const source = '{"steps": [{"description": "On {topic}."}]}';
    const made = run([template({ steps: undefined, inputs: undefined, source }), workflow()]);
    expect([made.steps[0]?.spec.id, made.inputs]).toEqual(['step_1', { topic: 'x' }]);
  });

  it('reports each error at the line of the document that contains it', () => {
    const objects = [
      template({ steps: [{ ...steps[0], skills: ['none'] }] }),
      workflow({ defaults: { agent: 'nobody' } }),
    ];
    const lines = objects
      .map((one) => stringify(one))
      .join('---\n')
      .split('\n');
    const named = catchInputError(() => run(objects))
      .split('\n')
      .map((error) => lines[Number(error.split(':')[1]) - 1]?.trim());
    expect(named).toEqual(['agent: nobody', '- none']);
  });

  it('says which object has the invalid field when both come from the API server', () => {
    const faulty = toObjectDocument(template({ defaults: { agent: 'nobody' } }));
    const definition = loadWorkflowObject(toObjectDocument(workflow()), faulty);
    expect(catchInputError(() => expandWorkflow(definition, smallCatalog()))).toMatch(
      /^the template's spec.defaults.agent: /,
    );
  });

  it.each([
    [[workflow()], 'w.yaml:7:11: the WorkflowTemplate "nightly" is not available here'],
    [[template(), workflow({ inputs: {} })], 'the template "nightly" requires the input "topic"'],
    [[template(), workflow({ inputs: { topic: 'x', tonne: 'y' } })], 'has no input "tonne". Did you mean "tone"?'],
    [[template(), workflow({ steps })], 'spec has both steps and templateRef'],
    [[template({}, 'nigthly'), workflow()], 'this file has no template "nightly". Did you mean "nigthly"?'],
    [[template(), template(), workflow()], 'two templates are named "nightly"'],
    [[template(), workflow(), workflow()], 'a second document starts here'],
    [[template(), template({}, 'other')], 'a second document starts here'],
    [[template({ templateRef: { name: 'x' } })], 'unknown field "templateRef"'],
    [[workflow({ schedule: { cron: '@daily' } })], 'Make its kind WorkflowTemplate'],
  ])('is refused with its cause (%#)', (objects, message) => {
    expect(catchInputError(() => run(objects))).toContain(message);
  });
});

describe('a schedule', () => {
  const scheduled = (schedule: object, inputs: object = { topic: 'x' }) =>
    loadTemplateObject(toObjectDocument(template({ inputs, schedule: { cron: '@daily', ...schedule } })));

  it.each([{ cron: '0 3 * * MON-FRI', timeZone: 'Europe/Berlin' }, { cron: '*/5 * * * * *' }, { historyLimit: 0 }])(
    'accepts %j',
    (schedule) => expect(scheduled(schedule).spec.schedule).toMatchObject(schedule),
  );

  it.each([
    [{ cron: '0 3 * *' }, 'give minute, hour, day, month and weekday'],
    [{ cron: '0 25 * * *' }, 'hour'],
    [{ cron: '0 0 31 2 *' }, 'no date fits it'],
    [{ cron: '2030-01-01T03:00:00' }, 'give minute, hour'],
    [{ cron: '@every 5 days' }, 'give an interval in h, m and s'],
    [{ cron: '@reboot' }, 'give minute, hour'],
    [{ cron: 'CRON_TZ=UTC 0 3 * * *' }, 'give the zone in timeZone'],
    [{ timeZone: 'Europe/Berln' }, 'the nearest name is Europe/Berlin'],
    [{ timeZone: '+02:00' }, 'give a zone of the IANA database'],
    [{ concurrencyPolicy: 'forbid' }, 'Did you mean "Forbid"?'],
  ])('refuses %j', (schedule, message) => {
    expect(catchInputError(() => scheduled(schedule))).toMatch(/^spec\.schedule\./);
    expect(catchInputError(() => scheduled(schedule))).toContain(message);
  });

  it('needs a default for every input', () => {
    expect(catchInputError(() => scheduled({}, { topic: null }))).toContain('a scheduled run has nobody to give it');
  });
});

it('still accepts and requires inputs whose null value kubectl apply dropped', () => {
  const stored = {
    workspace: { git: { url: 'https://git.example/{repository}' } },
    steps: [{ id: 'a', when: 'inputs.mode == "full"', run: 'echo "$INPUT_DRY_RUN"', approval: 'Ship {what}?' }],
  };
  const inputs = { repository: 'pay', what: 'it', mode: 'full', 'dry-run': 'no' };
  expect(applyTemplate({ inputs }, stored).inputs).toEqual(inputs);
  expect(() => applyTemplate({ inputs: { repository: 'pay' } }, stored)).toThrow('requires the input "what"');
  expect(() => applyTemplate({ inputs: { ...inputs, full: 'yes' } }, stored)).toThrow('has no input "full"');
});
