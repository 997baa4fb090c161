import { warningAt } from '../../input/problem.ts';
import type { Problem } from '../../input/problem.ts';
import { count } from '../../input/text.ts';
import { filesOf, textOf } from '../../prompt/files.ts';
import type { SkillFile } from '../../prompt/files.ts';
import { SKILL_CHARS } from '../../prompt/settings.ts';
import { countPoints, estimateTokens } from '../../prompt/tokens.ts';
import { readText } from '../catalog.ts';
import type { Catalog, Skill } from '../catalog.ts';

/** What the Agent Skills specification advises for a body. */
const ADVISED = { tokens: 5000, lines: 500 };

/** The estimated tokens of each layer of one skill. Binary files cost none, as no model is given them. */
export interface Cost {
  id: string;
  /** Its id and description, in a list that a model picks from. */
  listing: number;
  body: number;
  resources: number;
  shared: number;
}

export function costsOf(catalog: Catalog): Cost[] {
  const known = new Map<string, number>();
  const tokensIn = (file: SkillFile): number => {
    const tokens = known.get(file.ref.digest) ?? estimateTokens(textOf(catalog, file) ?? '');
    known.set(file.ref.digest, tokens);
    return tokens;
  };
  return [...catalog.skills.values()].map((skill) => {
    const own = new Set(skill.files);
    const files = filesOf(catalog, skill).filter(({ ref }) => ref.digest !== skill.body.digest);
    const sum = (isOwn: boolean): number =>
      files.filter(({ path }) => own.has(path) === isOwn).reduce((total, file) => total + tokensIn(file), 0);
    return {
      id: skill.id,
      listing: estimateTokens(`${skill.id}: ${skill.description}`),
      body: estimateTokens(readText(catalog, skill.body)),
      resources: sum(true),
      shared: sum(false),
    };
  });
}

export function checkBody(catalog: Catalog, skill: Skill): Problem[] {
  const fault = faultOf(readText(catalog, skill.body), skill);
  return fault === undefined ? [] : [warningAt({ path: skill.source }, `the body of "${skill.id}" ${fault}`)];
}

function faultOf(body: string, { inject }: Skill): string | undefined {
  if (body === '') return 'is empty. Write what a model should do.';
  const points = countPoints(body);
  const mend = 'Move detail into files beside it, which are read only when needed.';
  const cap = Math.min(inject.maxChars ?? Infinity, SKILL_CHARS.usual);
  if (points > cap) {
    const setting = cap === inject.maxChars ? 'its inject.max_chars' : `the default ${SKILL_CHARS.name}`;
    return `has ${count(points, 'character')}, and ${setting} cuts it at ${cap.toLocaleString('en-US')}. ${mend}`;
  }
  const [tokens, lines] = [estimateTokens(body), body.split('\n').length];
  if (tokens <= ADVISED.tokens && lines <= ADVISED.lines) return undefined;
  const advice = `${count(ADVISED.lines, 'line')} and ${count(ADVISED.tokens, 'token')}`;
  return `is long: ${count(lines, 'line')} and about ${count(tokens, 'token')}, where ${advice} are advised. ${mend}`;
}
