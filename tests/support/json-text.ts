import fc from 'fast-check';

/** Numbers in every form that JSON allows, most of which a double would round or print differently. */
export const numberText = fc.oneof(
  fc.constantFrom('1.10', '9007199254740993', '-0', '1.0', '1e400', '1E+2', '0.1000000000000000055511151231257827'),
  fc.bigInt({ min: -(10n ** 25n), max: 10n ** 25n }).map(String),
  fc.stringMatching(/^-?(0|[1-9]\d{0,20})(\.\d{1,20})?([eE][+-]?\d{1,3})?$/),
);

const signs = fc.constantFrom(
  '"',
  '\\',
  '\r\n',
  '\n',
  '\u2028',
  '\0',
  '\ud800',
  '\ufeff',
  '1.10',
  '$1',
  'data: ',
  '😀',
);
export const anyText = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: signs }));

const stringText = anyText.map((text) => JSON.stringify(text));
const objectWith = (values: fc.Arbitrary<string>) =>
  fc.array(values, { maxLength: 4 }).map((all) => `{${all.map((value, at) => `"k${at}":${value}`).join(',')}}`);

/** JSON without spaces, as text. */
export const { value: jsonText } = fc.letrec<{ value: string }>((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    numberText,
    stringText,
    fc.constantFrom('true', 'null'),
    fc.array(tie('value'), { maxLength: 4 }).map((values) => `[${values.join(',')}]`),
    objectWith(tie('value')),
  ),
}));

export const objectText = objectWith(jsonText);
