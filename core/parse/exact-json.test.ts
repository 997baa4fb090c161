import fc from 'fast-check';
import { expect, it } from 'vitest';
import { jsonText } from '../../tests/support/json-text.ts';
import { parseExactJson, stringifyExactJson } from './exact-json.ts';
import { fillInputs, withItemInput } from './placeholders.ts';

it('prints any JSON as it was parsed', () => {
  fc.assert(
    fc.property(jsonText, (json) => stringifyExactJson(parseExactJson(json)) === json),
    { numRuns: 1000 },
  );
});

it.each(['{1.10: 2}', '[01.10]', '[1.]', '1.10.2', ''])('refuses %j, as JSON.parse does', (text) => {
  expect(() => parseExactJson(text)).toThrow(SyntaxError);
});

it("fills a text with an item's numbers as they were written", () => {
  const item = '{"id":9007199254740993,"prices":[1.10]}';
  expect(fillInputs('{item.id} {item.prices.0} {item.id.text} {item}', withItemInput({}, item))).toBe(
    `9007199254740993 1.10 {item.id.text} ${item}`,
  );
});
