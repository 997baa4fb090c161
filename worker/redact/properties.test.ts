import fc from 'fast-check';
import { expect, it } from 'vitest';
import { agentStep, fakeAttempt } from '../../tests/support/attempt.ts';
import { withMask } from './attempt.ts';
import { findSecrets } from './classify.ts';
import { Mask } from './mask.ts';

const text = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.string({ unit: fc.constantFrom('\r\n', '\n', '\r', '\0', '\uFEFF', '[masked]', '\\', '"', ' ', 'production') }),
);
/** No other generator here produces this prefix. */
const secret = fc.string({ unit: 'grapheme', maxLength: 30 }).map((rest) => `Zq7§Xv2${rest}!`);
const number = fc.oneof(
  fc.bigInt().map(String),
  fc.double({ noNaN: true, noDefaultInfinity: true }).map(String),
  fc.constantFrom('-0', '1.10', '1E400', '0.1000000000000000055511151231257827'),
);
const json = fc
  .tuple(fc.json({ stringUnit: 'binary' }), fc.array(number), text)
  .map(
    ([value, numbers, words]) => `{ "a" : ${value},\r\n"n":[${numbers.join(' ,')}], "t": ${JSON.stringify(words)} }`,
  );
const escapeAll = (value: string) =>
  `"${value.replaceAll(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)}"`;

async function recorded(output: string, password: string, outputSchema?: Record<string, unknown>) {
  const attempt = fakeAttempt({ step: agentStep({ outputSchema }) });
  const call = { type: 'call', id: '1', name: 'a', input: outputSchema ? JSON.parse(output) : { output } } as const;
  const messages = [
    { role: 'log' as const, text: outputSchema ? '' : output },
    { role: 'assistant' as const, parts: [{ ...call, ...(outputSchema && { json: output }) }] },
  ];
  const result = await withMask(attempt, new Mask(findSecrets('PASSWORD', password, 'step secret')), async (masked) => {
    await masked.checkpoint({ messages });
    return { output };
  });
  return { result, stored: attempt.checkpoints[0]!.messages, given: JSON.parse(JSON.stringify(messages)) };
}

it('passes text and numbers without a secret unchanged', async () => {
  const property = fc.asyncProperty(fc.oneof(text, number), secret, async (output, password) => {
    const { result, stored, given } = await recorded(output, password);
    expect([result, stored]).toEqual([{ output }, given]);
  });
  await fc.assert(property, { numRuns: 500 });
});

it('passes JSON without a secret byte for byte', async () => {
  const property = fc.asyncProperty(json, secret, async (output, password) => {
    const { result, stored, given } = await recorded(output, password, {});
    expect([result, stored]).toEqual([{ output }, given]);
  });
  await fc.assert(property, { numRuns: 500 });
});

it('passes a stream without a secret unchanged, wherever it is cut', () => {
  const property = fc.property(text, secret, fc.nat(), (whole, password, at) => {
    const [stream, bytes] = [new Mask([password]).stream(), Buffer.from(whole)];
    const cut = at % (bytes.length + 1);
    expect(stream.write(bytes.subarray(0, cut)) + stream.write(bytes.subarray(cut)) + stream.end()).toBe(whole);
  });
  fc.assert(property, { numRuns: 500 });
});

it('masks every secret in a text, changes nothing else, and reports that it masked', async () => {
  const spell = fc.constantFrom(String, encodeURIComponent, (value: string) => Buffer.from(value).toString('base64'));
  const property = fc.asyncProperty(text, text, secret, spell, async (before, after, password, spelt) => {
    const { result, stored } = await recorded(`${before}<${spelt(password)}>${after}`, password);
    const output = `${before}<[masked]>${after}`;
    expect(result).toEqual({ output, masked: true });
    expect(stored).toMatchObject([{ text: output }, { parts: [{ input: { output } }] }]);
  });
  await fc.assert(property, { numRuns: 500 });
});

it('lets no secret pass in JSON, however it is escaped, and keeps the rest as it was', async () => {
  const quote = fc.constantFrom((value: string) => JSON.stringify(value), escapeAll);
  const property = fc.asyncProperty(json, secret, quote, async (rest, password, quoted) => {
    const { result, stored } = await recorded(`[${rest}, ${quoted(`is ${password}`)}]`, password, {});
    expect(result).toEqual({ output: `[${rest}, "is [masked]"]`, masked: true });
    expect(JSON.stringify(stored)).not.toMatch(/Zq7§|u005a\\\\u0071/);
  });
  await fc.assert(property, { numRuns: 500 });
});
