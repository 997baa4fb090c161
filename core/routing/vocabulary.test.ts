import { expect, it } from 'vitest';
import { softwareVocabulary } from './vocabulary.ts';
import { createWordReader } from './words.ts';

// "out of memory" would be read as "memory", and make the two synonyms.
it('has only phrases of one or two words, none of them a stop word', () => {
  const readWords = createWordReader();
  const phrases = Object.values(softwareVocabulary).flatMap((list) => list.trim().split(/\s*[,>\n]\s*/));
  const damaged = phrases.filter((phrase) => {
    const words = phrase.split(' ').length;
    return words > 2 || readWords(phrase).length !== words;
  });
  expect(damaged).toEqual([]);
});
