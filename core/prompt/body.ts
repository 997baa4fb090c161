import { type Catalog, readText, type Skill } from '../catalog/catalog.ts';
import { type Environment, firstSet } from '../environment.ts';
import { count, truncate } from '../input/text.ts';
import { withPathsOnDisk } from './disk.ts';
import { countPoints } from './tokens.ts';

/** What a worker puts in place of an agent's key, among the variables that skills see. */
export const WITHHELD = '[withheld]';

export interface Body {
  text: string;
  /** Whether `inject.max_chars` shortened it. */
  isCut: boolean;
  warnings: string[];
}

/** Layer 1 as a model gets it, in a prompt or from `read_skill`. */
export function bodyOf(catalog: Catalog, skill: Skill, env: Environment): Body {
  const warnings: string[] = [];
  const written = withPathsOnDisk(readText(catalog, skill.body), skill);
  const whole = (skill.format === 'entry' ? fillVariables(written, skill, env, warnings) : written).trim();
  const text = truncate(whole, skill.inject.maxChars ?? Infinity);
  if (text !== whole) {
    const sizes = `from ${count(countPoints(whole), 'character')} to ${count(countPoints(text), 'character')}`;
    warnings.push(`skill "${skill.id}" is cut ${sizes} by its inject.max_chars.`);
  }
  return { text, isCut: text !== whole, warnings };
}

/** Only declared variables are filled, so that a skill can't read a secret unnoticed. */
function fillVariables(text: string, { id, gates }: Skill, env: Environment, warnings: string[]): string {
  const declared = new Set([...gates.requiredEnv, ...gates.requiredEnvAny]);
  return text.replaceAll(/\$\{([A-Za-z_]\w*)\}/g, (placeholder, name: string) => {
    if (!declared.has(name)) {
      warnings.push(`skill "${id}" keeps ${placeholder} as written. To fill it in, list ${name} under required_env.`);
      return placeholder;
    }
    const value = firstSet(env, name);
    if (value === undefined) warnings.push(`skill "${id}" uses ${placeholder}, which is not set and so is empty.`);
    if (value === WITHHELD) warnings.push(`skill "${id}" uses ${placeholder}, an agent's key, which is withheld.`);
    return value ?? '';
  });
}
