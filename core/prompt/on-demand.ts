import type { Skill } from '../catalog/catalog.ts';
import { count, truncate } from '../input/text.ts';
import type { Report } from './input.ts';
import type { WindowShare } from './room.ts';
import { countPoints, estimateTokens, fairShare, pointsWithin } from './tokens.ts';

/** Keeps ten skills, with the tool's definition, under 1,500 tokens. A shorter list may spend as much as ten. */
const TOKENS_A_SKILL = 135;

/**
 * The list of names and descriptions, which draws on the window's share.
 * Where it is too long, the longest descriptions are cut first. Every name is shown.
 */
export function onDemandSection(skills: readonly Skill[], share: WindowShare, report: Report): string {
  if (skills.length === 0) return '';
  const entries = skills.map((skill) => ({
    id: skill.id,
    name: report.reading.listed(skill),
    whole: skill.description.trim().replaceAll(/\s+/g, ' '),
  }));
  const allowance = TOKENS_A_SKILL * Math.max(10, skills.length);
  const names = estimateTokens(entries.map(({ name }) => `- ${name}: \n`).join(''));
  const costs = entries.map(({ whole }) => estimateTokens(whole));
  const each = fairShare(costs, Math.min(allowance, share.tokens) - names);

  const cut: string[] = [];
  const lines = entries.map(({ id, name, whole }) => {
    const shown = estimateTokens(whole) <= each ? whole : truncate(whole, Math.max(1, pointsWithin(whole, each - 1)));
    if (shown !== whole) cut.push(`"${id}"`);
    const why = shown === whole ? 'on demand' : 'on demand; its description is cut';
    report.loaded.push({ skill: id, why, chars: countPoints(shown), state: 'listed' });
    return shown ? `- ${name}: ${shown}` : `- ${name}`;
  });
  if (cut.length > 0) {
    const limit = share.tokens < allowance ? share.limit : count(allowance, 'token');
    report.warnings.push(`to keep the skills on demand within ${limit}, descriptions are cut for ${cut.join(', ')}.`);
  }
  const section = `## Skills on demand\nWhere one of these fits the task, first load it ${report.reading.means}.\n${lines.join('\n')}`;
  share.tokens -= estimateTokens(section);
  return section;
}
