import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { expandText, manifestText, catchInputError } from '../../tests/support/workflow.ts';
import { checkExpression } from '../expression/check.ts';
import { evaluateWhen } from '../expression/evaluate.ts';
import { ANY_TYPE, createMapType } from '../expression/static-type.ts';
import { InputError } from '../parse/diagnostics.ts';

const outputSchema = {
  type: 'object',
  properties: {
    count: { type: 'integer' },
    verdict: { type: 'string', enum: ['pass', 'fail'] },
    files: { type: 'array', items: { type: 'object', properties: { path: { type: 'string' } } } },
  },
};

const specWith = (fields: object) => ({
  inputs: { mode: 'full', 'base-branch': 'main', list: '["a"]' },
  steps: [
    { id: 'scan', run: 'x', outputSchema },
    { id: 'say', run: 'x', onFailure: 'Continue' },
    { id: 'each-file', run: 'x', dependsOn: ['scan', 'say'], forEach: 'steps.scan.output.files' },
    { id: 'aside', run: 'x' },
    { id: 'it', run: 'x', dependsOn: ['each-file'], ...fields },
    { id: 'later', run: 'x', dependsOn: ['it'] },
  ],
});
const run = (fields: object) => expandText(manifestText(specWith(fields)));

describe('when', () => {
  it.each([
    ['true', []],
    ['inputs.mode == "full" && inputs["base-branch"] != "dev"', []],
    ['has(inputs.extra) && inputs.extra == "x"', []],
    ['"extra" in inputs ? inputs["extra"] == "x" : false', []],
    ['steps.scan.output.count + 1 > 3 && steps.scan.output.verdict in ["pass"]', ['scan']],
    ['steps.say.phase == "Failed" || steps.say.output.contains("steps.aside")', ['say']],
    ['steps["each-file"].output.all(x, x != null && x.trim() == "ok")', ['each-file']],
    ['steps.scan.output.files.exists(steps, steps.path.endsWith(".ts"))', ['scan']],
    ['size(steps.scan.output.files) > int(steps.say.output)', ['scan', 'say']],
    ['type(steps.scan.output.count) == double && steps.scan.output != null', ['scan']],
  ])('accepts %s, and records what it reads', (source, reads) => {
    const { steps, warnings } = run({ when: source });
    expect([steps[4]?.when, warnings]).toEqual([{ source, reads }, []]);
  });

  it.each(
    [
      ['inputs.mode = "full"', 'not valid CEL from character 13, at `= "full"`. Compare with ==.'],
      ['true and false', 'Write && for and'],
      ['inputs.mode == "full', 'Close the quote.'],
      ['inputs.mode == “full”', 'Use straight quotes.'],
      ['${{ inputs.mode == "full" }}', 'takes no wrapper. Write: inputs.mode == "full"'],
      ['{{inputs.mode}} == full', 'without ${{ }} or {{ }}'],
      ['mode == "full"', 'unknown variable "mode". Write inputs.mode.'],
      ['inputs.mode == full', 'a text needs quotes, as in "full"'],
      ['step.say.output == ""', 'Did you mean "steps"?'],
      ['item == 1', 'is judged once for the whole step'],
      ['inputs.mdoe == ""', 'the input "mdoe", which is missing. Did you mean inputs.mode?'],
      ['inputs.base-branch == ""', 'Write inputs["base-branch"].'],
      ['size(steps.each-file.output) > 0', 'Write steps["each-file"].'],
      ['size(steps.each_file.output) > 0', 'which is not a step. Did you mean steps["each-file"]?'],
      ['steps[inputs.mode].output == ""', 'must name each step that it reads'],
      ['steps.aside.output == ""', 'reads step "aside", which it does not depend on. Add "aside" to its dependsOn.'],
      ['steps.later.output == ""', 'Read a step that ends before it.'],
      ['steps.it.output == ""', 'reads that step itself'],
      ['steps.say.outputs == ""', 'Did you mean "output"?'],
      ['steps.say.status == ""', 'Its fields are output, phase.'],
      ['steps.say.phase == "succeeded"', 'which that can\'t be. Did you mean "Succeeded"?'],
      ['steps.say.phase in ["Failed", "Running"]', 'It is one of Succeeded, Failed, Skipped.'],
      ['steps.say.output.ok', 'For JSON, give step "say" an outputSchema'],
      ['steps.scan.output.cuont > 1', 'Did you mean "count"?'],
      ['steps.scan.output.files.all(f, f.paht == "")', 'Did you mean "path"?'],
      ['steps.scan.output.verdict == "Pass"', 'Did you mean "pass"?'],
      ['steps.scan.output.files.length > 0', 'Use size(…).'],
      ['steps.scan.output.count', 'gives a number, not true or false'],
      ['inputs.mode', 'gives text, not true or false. Inputs are text'],
      ['inputs.mode == true', 'compares text with true or false, which are never equal'],
      ['inputs.mode > 3', 'applies > to text and a number. Inputs are text'],
      ['inputs.mode && true', 'has a condition that gives text'],
      ['"a" in inputs.mode', 'Write text.contains(part).'],
      ['inputs.mode.startswith("f")', 'Did you mean "startsWith"?'],
      ['len(inputs.mode) > 0', 'Use size(x).'],
      ['contains(inputs.mode, "f")', 'Write string.contains(string).'],
      ['int(inputs.mode) > 1', "can't work with these inputs"],
      [`1${' + 1'.repeat(15_000)} > 0`, 'is nested too deeply'],
    ].map(([source = '', message]) => ({ shown: source.slice(0, 60), source, message })),
  )('refuses $shown', ({ source, message }) => {
    const [first] = catchInputError(() => run({ when: source })).split('\n');
    expect(first).toMatch(/^w\.yaml:\d+:13: the when of step "it" /);
    expect(first).toContain(message);
  });

  it.each([
    ['steps.scan.phase == "Failed"', 'Give step "scan" "onFailure: Continue"'],
    ['has(steps.scan.output.remark)', 'does not declare. Its fields are count, verdict, files.'],
    ['steps["each-file"].output.exists(x, x == "ok")', 'Add .trim().'],
  ])('warns of %s', (when, message) => {
    expect(run({ when }).warnings).toEqual([expect.stringContaining(message)]);
  });

  it('follows a chain of 5,000 back to its first step', () => {
    const steps = Array.from({ length: 4999 }, (_, n) => ({ id: `s${n + 1}`, dependsOn: [`s${n}`] }));
    const defaults = { run: 'x', when: 'steps.s0.output == ""' };
    const made = expandText(manifestText({ defaults, steps: [...steps, { id: 's0', when: 'true' }] }));
    expect(made.steps[4998]?.when?.reads).toEqual(['s0']);
  });
});

it('checks any expression without crashing, and evaluates it to a boolean or a clear error', () => {
  const { term } = fc.letrec<{ term: string }>((tie) => {
    const joined = (...between: string[]) =>
      fc.tuple(tie('term'), fc.constantFrom(...between), tie('term')).map((parts) => parts.join(''));
    const after = [
      '.size()',
      '.trim()',
      '.x',
      '[0]',
      '["x"]',
      '.split("")',
      '.map(x, x)',
      '.all(x, x)',
      ')',
      '.',
      '{}',
    ];
    const leaves = [
      '1',
      '2.5',
      '"a"',
      'b"a"',
      'null',
      'true',
      '[]',
      '{"x": 1}',
      'x',
      'inputs',
      'inputs.n',
      'steps.a.output',
    ];
    return {
      term: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom(...leaves),
        joined(' + ', ' / ', ' == ', ' < ', ' && ', ' in ', ' ? 1 : ').map((text) => `(${text})`),
        fc.tuple(tie('term'), fc.constantFrom(...after)).map((parts) => parts.join('')),
      ),
    };
  });
  const declared = { inputs: new Set(['n']), steps: new Map([['a', createMapType({ output: ANY_TYPE }, 'a')]]) };
  const scope = { inputs: { n: '1' }, steps: { a: { output: { x: [1] }, phase: 'Succeeded' } } };
  const outcomeOf = (source: string) => {
    try {
      return evaluateWhen(source, scope);
    } catch (error) {
      return error instanceof InputError ? error.message : error;
    }
  };
  fc.assert(
    fc.property(term, (source) => {
      expect(checkExpression('when', source, declared).errors.join()).not.toMatch(/undefined|\[object/);
      expect(['boolean', 'string']).toContain(typeof outcomeOf(source));
    }),
    { numRuns: 1000 },
  );
});

describe('forEach', () => {
  it.each(['["a", 1]', 'inputs.list', 'inputs.mode.split(",")', 'steps.say.output', 'steps["each-file"].output'])(
    'accepts %s',
    (forEach) => expect(run({ forEach }).steps[4]?.forEach?.source).toBe(forEach),
  );

  it.each([
    ['steps.scan.output', 'gives a map, not a list. Add the field that holds one, as in .files.'],
    ['size(inputs.list)', 'gives a number, not a list'],
    ['"a,b"', 'gives text, not a list'],
    ['inputs.mode', 'it gives the text "full", not a list'],
    ['[a, b]', 'a text needs quotes'],
    [JSON.stringify(Array(5000).fill(0)), 'it gives 5,000 items, and the limit is 5,000 steps a run'],
  ])('rejects a non-list or a list that is too long (%#)', (forEach, message) => {
    expect(catchInputError(() => run({ forEach }))).toContain(message);
  });

  it('lets a when guard a list that the inputs do not supply', () => {
    const { warnings } = run({ when: 'inputs.mode != "full"', forEach: 'inputs.mode' });
    expect(warnings).toEqual([expect.stringContaining('will fail unless the step is skipped')]);
  });
});

describe('as YAML reads it', () => {
  const typed = (line: string) => expandText(manifestText(`steps:\n  - id: a\n    run: x\n    ${line}`));

  it('accepts an unquoted boolean, and warns that kubectl would not', () => {
    const { steps, warnings } = typed('when: false');
    expect([steps[0]?.when?.source, warnings]).toEqual(['false', [expect.stringContaining('kubectl needs quotes')]]);
  });

  it.each([
    ['forEach: [a, 2]', `Write a list as text: '["a",2]'`],
    ['when: {{ inputs.a }}', 'YAML takes braces for a map'],
    ['when: ! true', 'YAML takes for a tag'],
    ['when: !has(inputs.a)', 'YAML takes for a tag'],
    ['when: !has(inputs.a) && true', 'for a tag'],
    ['when: yes', 'unknown variable "yes"'],
  ])('refuses %s', (line, message) => {
    expect(catchInputError(() => typed(line))).toMatch(/^w\.yaml:8:\d+: /);
    expect(catchInputError(() => typed(line))).toContain(message);
  });
});
