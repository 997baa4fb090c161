import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stepInPod } from '../../tests/support/step.ts';
import { executeStep } from '../steps/execute.ts';
import { compileOutputSchema } from './output-schema.ts';

const outputSchema = {
  type: 'object',
  required: ['status'],
  properties: { status: { enum: ['pass', 'fail'] }, count: { type: 'integer' } },
};
const fenced = (text: string, label = 'json') => `\`\`\`${label}\n${text}\n\`\`\``;
const EXAMPLE = `The format is:\n${fenced('{"status": "pass"}')}\n`;
const REAL = '{"status": "fail"}';
const scan = compileOutputSchema(outputSchema);

describe("only a model's last answer is validated", () => {
  it('sends back the errors of a malformed answer, and never uses an example before it', async () => {
    const replies = [`${EXAMPLE}My answer:\n{"status": "fail", "count": "3"}`, REAL];
    const { attemptOf, requests } = await stepInPod({ work: { outputSchema }, replies });
    expect((await executeStep(attemptOf())).output).toBe(REAL);
    expect(requests[1]!.body.messages.at(-1)!.content).toContain('/count must be integer');
  });

  const mistakes = [
    '{"status": "failed"}',
    '{"verdict": "fail"}',
    '{"status": "fail",}',
    "{'status': 'fail'}",
    '{status: "fail"}',
    '{“status”: “fail”}',
    '{"status" "fail"}',
    '{\n// the result\n"status": "fail"}',
    '{"status": "fail"',
    '{"stat',
    '{}',
    '[{"status": "fail"}]',
    '{"status": "fail", "note": "a\nb"}',
    '{"status": "fail", "note": "a 5" pipe", "last": {"status": "pass"}}',
    '{"status": "fail", "last": {"status": "pass"},}',
    '{"status": "fail", "last": {"status": "pass"}',
    '{"status": "fail"}, "last": {"status": "pass"}}',
    '{"status": "fail", "status": "pass"}',
    '{"status": "fail", "st\\u0061tus": "pass"}',
  ];
  it.each(mistakes)('rejects %j after a valid example, however it is formatted', (mistake) => {
    for (const answer of [mistake, `So: ${mistake}`, fenced(mistake), `${fenced(mistake, '')}\nThanks.`]) {
      expect(scan.checkReply(EXAMPLE + answer), answer).toHaveProperty('faults');
    }
  });

  it.each([
    EXAMPLE + fenced('status: fail', 'yaml'),
    EXAMPLE + fenced('"status": "fail"'),
    `${REAL}\nOnce it is fixed I will say {"status": "pass"}.`,
    `<think>${REAL}`,
    `${EXAMPLE}The scan failed.`,
    `${REAL}\nZum Beispiel:\n${fenced('{"status": "pass"}')}`,
    `例如：\n${fenced('{"status": "pass"}')}\n扫描失败。`,
    '{"status": "pass"}\nstatus: fail because a test broke',
    `${fenced('{"status": "pass"}')}\nOn second look:\n**Status**: fail`,
    `${REAL}\nFor example, a clean scan gives:\n${fenced('{"status": "pass"}')}`,
  ])('finds no answer in %j', (reply) => {
    expect(scan.checkReply(reply)).toHaveProperty('faults');
  });

  it.each([
    EXAMPLE + REAL,
    `${fenced(REAL)}\nExplanation:\n- **status**: indicates that two tests broke.`,
    `The result in the requested format is:\n${fenced(REAL)}\nLet me know if you need more.`,
    `${EXAMPLE}My answer is ${REAL}. Thanks.`,
    `For example.com:\n${REAL}\nStatus: fail, as shown.`,
    `${EXAMPLE}My answer: ${REAL}`,
    `${EXAMPLE}${fenced(REAL)}\nSee [1], [the docs](a.md), rows["id"] and {name}. Run:\n${fenced('make test', 'sh')}`,
    `${REAL}\n- [ ] fix it\n- [x] scan it\nSee [2]`,
    `{"status": "pass",}\nSorry:\n${REAL}`,
    `${REAL}\n<think>Or {"status": "pass"}?</think>`,
    `\`\`\`json ${REAL}\`\`\``,
    fenced(REAL).replaceAll('\n', '\r\n'),
    `It is ${REAL}, as I said: ${REAL}.`,
  ])('finds it in %j', (reply) => {
    expect(scan.checkReply(reply)).toEqual({ json: REAL });
  });

  it.each([
    ['array', `${fenced('["example"]')}\nFindings: []`, '[]'],
    ['array', 'The ids are [1, 2] today.', '[1, 2]'],
    ['array', `${fenced('[1]')}\nBut really [2, 3] it is.`, undefined],
    ['boolean', `${fenced('true')}\nSo:\nfalse`, 'false'],
    ['boolean', `${fenced('true')}\nBut here it is false.`, undefined],
    ['number', `It is:\n${fenced('1.10')}\nThanks.`, '1.10'],
  ])('is found likewise for the type %s in %j', (type, reply, json) => {
    const judged = compileOutputSchema({ type }).checkReply(reply);
    expect('json' in judged ? judged.json : undefined).toBe(json);
  });

  it.each([' ', '\n', '"', '\\', '{ ', '<think> '])('is found in linear time before a megabyte of %j', (unit) => {
    expect(scan.checkReply(`So:\n${REAL}\n${unit.repeat(1e6 / unit.length)}.`)).toEqual({ json: REAL });
  });

  it('is any JSON, exactly as written, bare or in a fence after an example', () => {
    const anything = compileOutputSchema({});
    const property = fc.property(fc.jsonValue(), fc.constantFrom(0, 2), (value, indent) => {
      const json = JSON.stringify(value, undefined, indent);
      expect(anything.checkReply(json)).toEqual({ json });
      expect(anything.checkReply(EXAMPLE + fenced(json))).toEqual({ json });
    });
    fc.assert(property, { seed: 13, numRuns: 2000 });
  });

  it.each([
    [`${fenced('{"verdict": "accept"}')}\n{"verdict": "reject", "reason": "No.",}`],
    [`${fenced('{"verdict": "accept"}')}\nVerdict: reject`],
    ['Accept: if it were done.\nReject: it is not.'],
    ['{"verdict": "reject", "verdict": "accept"}'],
  ])("asks a reviewer again after %j, and doesn't accept", async (first) => {
    const { attemptOf } = await stepInPod({
      reviewer: 'critic',
      others: [{ id: 'critic' }],
      replies: ({ model, turn }) => (model !== 'critic' ? 'TODO: implement' : turn === 1 ? first : 'Doubt: look.'),
    });
    expect((await executeStep(attemptOf())).concern?.reason).toBe('ReviewerDoubt');
  });
});

describe('JSON Schema validation', () => {
  const draft4 = 'http://json-schema.org/draft-04/schema#';
  it.each([
    [{ multipleOf: 0.01 }, ['19.99', '1.10', '0', '-0.07', '1e400'], ['19.991', '19.9900000000000000001', '1e-400']],
    [{ const: 1 }, ['1', '1.0', '10e-1'], ['1.00000000000000000001', '"1"', '[1]']],
    [
      { items: { enum: [0, 1e20, { a: [0.1] }] } },
      ['[-0, 1e20, {"a": [0.10]}]'],
      ['[1e-400]', '[100000000000000000001]', '[{"a": [0.10000000000000000001]}]'],
    ],
    [{ multipleOf: 2 }, ['9007199254740994', '1e30'], ['9007199254740993']],
    [{ multipleOf: 1e-8 }, ['0.00000003'], ['0.000000035']],
    [{ type: 'integer' }, ['12345678901234567890', '1.0', '1e400'], ['9007199254740993.5', '1.5', '1e-400', '"1"']],
    [{ maximum: 2 ** 53, exclusiveMinimum: 0 }, ['9007199254740992', '1e-400'], ['9007199254740993', '1e400', '0']],
    [{ uniqueItems: true }, ['[9007199254740992, 9007199254740993]', '[1, "1"]'], ['[{"a":1,"b":2}, {"b":2,"a":1.0}]']],
    [
      {
        $defs: { even: { multipleOf: 2, not: { $ref: '#/$defs/text' } }, text: { type: 'string' } },
        additionalProperties: { items: { $ref: '#/$defs/even' } },
      },
      ['{"a/b": [2, 9007199254740994]}'],
      ['{"a/b": [2, 9007199254740993]}'],
    ],
    [{ pattern: '^[A-Z]+\\-\\d$' }, ['"AB-1"'], ['"AB1"']],
    [{ pattern: '^[\\w-.]+\\@\\p{L}\\_{x}$' }, ['"a-b.c@é_{x}"'], ['"a,b@é_{x}"']],
    [{ pattern: '(?i)\\A(?P<id>[[:alpha:]]{2})\\Z' }, ['"aB"'], ['"AaBZ"', '"a1"']],
    [{ pattern: '^\\p{Han}\\x{41}$' }, ['"東A"'], ['"aA"']],
    [{ pattern: '^.$' }, ['"🌦"'], ['"ab"']],
    [{ patternProperties: { '^x\\-': { type: 'string' } } }, ['{"x-a": "b"}'], ['{"x-a": 1}']],
    [{ $schema: draft4, id: 'http://example.com/a', minimum: 0, exclusiveMinimum: true }, ['1'], ['0']],
    [{ items: [{ type: 'string' }], additionalItems: false }, ['["a"]'], ['[1]', '["a", "b"]']],
    [{ properties: { id: { nullable: true, enum: ['a', null] } } }, ['{"id": null}'], ['{"id": 1}']],
  ])('%j accepts %j and rejects %j', (schema, valid, invalid) => {
    const checker = compileOutputSchema(schema);
    expect(valid.map((json) => checker.checkReply(json))).toEqual(valid.map((json) => ({ json })));
    expect(invalid.filter((json) => 'json' in checker.checkReply(json))).toEqual([]);
  });

  it('rejects a schema whose allowed value was rounded in the manifest', () => {
    expect(() => compileOutputSchema({ enum: [Number('1234567890123456789')] })).toThrow('Write it in quotes');
  });

  it('rejects a schema with an invalid pattern', () => {
    expect(() => compileOutputSchema({ pattern: '(a' })).toThrow('the pattern "(a" is not a valid regular expression');
  });
});
