import type { Skill } from '../../core/catalog/catalog.ts';
import { unmetGates } from '../../core/catalog/gates.ts';
import { count, truncate } from '../../core/input/text.ts';
import { folderLayer } from '../catalog-options.ts';
import { formatTable } from '../table.ts';
import { exit, printJson, printProblems } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';

const USUAL_COLUMNS = 120;
const NARROWEST_DESCRIPTION = 40;

/** Shows what one folder holds. A file that did not load is reported, and fails nothing: `catalog lint` is for that. */
export function catalogList(dir: string, options: OutputOptions, terminal: Terminal): ExitStatus {
  const catalog = folderLayer(dir);
  const skills = [...catalog.skills.values()].map((skill) => ({ ...skill, lacks: unmetGates(skill, terminal.env) }));
  const agents = [...catalog.agents.values()].map(({ id, type = 'crewai', model }) => ({ id, type, model }));
  if (options.output === 'json') {
    printJson(terminal, {
      skills: skills.map(({ id, description, source, lacks }) => ({ id, description, source, lacks })),
      agents,
      problems: catalog.problems,
    });
    return exit.success;
  }
  const agentRows = agents.map(({ id, type, model }) => [id, type, model ?? '']);
  const gated = skills.filter(({ lacks }) => lacks.length > 0);
  const sections = [
    skills.length > 0 && skillTable(skills, terminal.stdout.columns ?? USUAL_COLUMNS),
    gated.map(({ id, lacks }) => `${id} is gated off here: it lacks ${lacks.join(' and ')}.\n`).join(''),
    agents.length > 0 && formatTable(['AGENT', 'TYPE', 'MODEL'], agentRows),
  ];
  terminal.stdout.write(sections.filter(Boolean).join('\n'));
  printProblems(terminal, catalog.problems);
  const hint = skills.length + agents.length === 0 ? ' A skill is a folder with a SKILL.md, or a YAML entry.' : '';
  terminal.stderr.write(`${count(skills.length, 'skill')} and ${count(agents.length, 'agent')} in ${dir}.${hint}\n`);
  return exit.success;
}

function skillTable(skills: readonly Skill[], columns: number): string {
  const widestId = skills.reduce((widest, { id }) => Math.max(widest, id.length), 'SKILL'.length);
  const room = Math.max(NARROWEST_DESCRIPTION, columns - widestId - '  FILES  '.length);
  const rows = skills.map(({ id, files, description }) => [
    id,
    files.length || 1,
    truncate(description.replaceAll(/[\s\p{Cc}]+/gu, ' '), room),
  ]);
  return formatTable(['SKILL', 'FILES', 'DESCRIPTION'], rows);
}
