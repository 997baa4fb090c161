import { Document, Scalar, visit } from 'yaml';

const TRUTH_VALUE = /^(?:[yYnN]|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$/;
const NUMBER = /^[-+]?(?:0x[\da-f]+|0o[0-7]+|0b[01]+|(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?)$/i;

/** YAML 1.1 takes these for line breaks or refuses them, and the library writes them as they are. */
const UNPRINTABLE = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** Whether kubectl, which reads YAML 1.1, takes these characters for a number or a truth value unless they are quoted. */
export function kubectlNeedsQuotes(text: string): boolean {
  return TRUTH_VALUE.test(text) || (!text.startsWith('_') && NUMBER.test(text.replaceAll('_', '')));
}

/** One YAML document that Skillwave and kubectl both read back as `value`. */
export function printManifest(value: unknown): string {
  const document = new Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value === 'string' && needsEscapes(scalar.value)) scalar.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return document
    .toString({ lineWidth: 0, doubleQuotedAsJSON: true })
    .replaceAll(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function needsEscapes(text: string): boolean {
  // Readers disagree about a block that starts with white space.
  return kubectlNeedsQuotes(text) || text === '<<' || /^\s/.test(text) || text.search(UNPRINTABLE) >= 0;
}
