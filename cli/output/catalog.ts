// The output of `skillwave catalog list`, `lint` and `route`.
import { sanitizeLine, sanitizeText } from '../../client/text.ts';
import {
  describeCatalogContents,
  findUnmetGates,
  isCatalogEmpty,
  type Catalog,
  type CatalogEntry,
  type Skill,
} from '../../core/catalog/catalog.ts';
import type { SkillTokenCost } from '../../core/catalog/lint/lint.ts';
import { formatDiagnostic, isErrorDiagnostic, type Diagnostic } from '../../core/parse/diagnostics.ts';
import { isRoutable, type RoutedSkill } from '../../core/routing/router.ts';
import { formatCount, truncate } from '../../core/text.ts';
import { formatTable } from './table.ts';
import { printDiagnostics, printJson, type OutputOptions, type Terminal } from './terminal.ts';

const DEFAULT_COLUMNS = 120;
const MIN_DESCRIPTION_WIDTH = 40;
const DEFAULT_ROUTE_LIMIT = 10;

export function printCatalog(dir: string, catalog: Catalog, options: OutputOptions, terminal: Terminal): void {
  const skills = [...catalog.skills.values()];
  const agents = [...catalog.agents.values()].map(({ id, type = 'crewai', model }) => ({ id, type, model }));
  const describe = (entry: CatalogEntry): Pick<CatalogEntry, 'id' | 'description' | 'source'> & { lacks: string[] } => {
    const { id, description, source } = entry;
    return { id, description, source, lacks: findUnmetGates(entry, terminal.env) };
  };
  const servers = [...catalog.mcpServers.values()].map((mcp) => ({ ...describe(mcp), transport: mcp.transport.kind }));
  const tools = [...catalog.tools.values()].map(describe);
  const json = { skills: skills.map(describe), agents, mcpProviders: servers, tools, problems: catalog.problems };
  if (options.output === 'json') return printJson(terminal, json);
  const agentRows = agents.map(({ id, type, model }) => [id, type, model ?? '']);
  const serverRows = servers.map(({ id, transport, description }) => [id, transport, shorten(description)]);
  const toolRows = tools.map(({ id, description }) => [id, shorten(description)]);
  const gated = [...json.skills, ...servers, ...tools].filter(({ lacks }) => lacks.length > 0);
  const sections = [
    skills.length > 0 && formatSkillTable(skills, terminal.stdout.columns ?? DEFAULT_COLUMNS),
    servers.length > 0 && formatTable(['MCP SERVER', 'TRANSPORT', 'DESCRIPTION'], serverRows),
    tools.length > 0 && formatTable(['TOOL', 'DESCRIPTION'], toolRows),
    gated.map(({ id, lacks }) => `${id} is gated off here: it lacks ${lacks.join(' and ')}.\n`).join(''),
    agents.length > 0 && formatTable(['AGENT', 'TYPE', 'MODEL'], agentRows),
  ];
  terminal.stdout.write(sanitizeText(sections.filter(Boolean).join('\n')));
  printDiagnostics(terminal, catalog.problems);
  const hint = isCatalogEmpty(catalog) ? ' A skill is a folder with a SKILL.md, or a YAML entry.' : '';
  terminal.stderr.write(`${describeCatalogContents(catalog)} in ${dir}.${hint}\n`);
}

function formatSkillTable(skills: readonly Skill[], columns: number): string {
  const widestId = skills.reduce((widest, { id }) => Math.max(widest, id.length), 'SKILL'.length);
  const width = Math.max(MIN_DESCRIPTION_WIDTH, columns - widestId - '  FILES  '.length);
  const rows = skills.map(({ id, files, description }) => [id, files.length || 1, shorten(description, width)]);
  return formatTable(['SKILL', 'FILES', 'DESCRIPTION'], rows);
}

function shorten(text: string, width = 2 * MIN_DESCRIPTION_WIDTH): string {
  return truncate(sanitizeLine(text), width);
}

export function printLintResult(
  costs: readonly SkillTokenCost[],
  problems: readonly Diagnostic[],
  options: OutputOptions,
  terminal: Terminal,
): void {
  if (options.output === 'json')
    return printJson(terminal, { skills: costs.map(({ id, ...tokens }) => ({ id, tokens })), problems });
  const rows = costs.map(({ id, listing, body, resources, shared }) => [id, listing, body, resources, shared]);
  const table = formatTable(['SKILL', 'LISTING', 'BODY', 'RESOURCES', 'SHARED'], rows);
  const errors = problems.filter(isErrorDiagnostic).length;
  const sections = [
    costs.length > 0 && `Estimated tokens of each layer:\n${table}`,
    problems.map((problem) => `${problem.severity}: ${formatDiagnostic(problem)}\n`).join(''),
    `${formatCount(costs.length, 'skill')}: ${formatCount(errors, 'error')}, ${formatCount(problems.length - errors, 'warning')}.\n`,
  ];
  terminal.stdout.write(sanitizeText(sections.filter(Boolean).join('\n')));
}

/** Prints the ranking, and on standard error the skills that a run could not use. */
export function printRouting(
  catalog: Catalog,
  matches: readonly RoutedSkill[],
  options: OutputOptions & { limit?: number },
  terminal: Terminal,
): void {
  const { limit = DEFAULT_ROUTE_LIMIT } = options;
  const skills = matches.slice(0, limit);

  if (options.output === 'json') printJson(terminal, { skills });
  else if (skills.length === 0) terminal.stderr.write(`No skill fits this task, among ${catalog.skills.size}.\n`);
  else {
    const rows = skills.map(({ id, score, chosen, why }) => [id, score.toFixed(1), chosen ? 'yes' : '', why]);
    terminal.stdout.write(formatTable(['SKILL', 'SCORE', 'AUTO', 'WHY'], rows));
  }

  const more = formatCount(matches.length - limit, 'weaker skill');
  if (matches.length > limit) terminal.stderr.write(`Not shown: ${more}. Raise --limit to see more.\n`);
  for (const { id, leftOut } of matches) {
    if (leftOut) terminal.stderr.write(`A run here would pick "${id}" and leave it out: ${sanitizeLine(leftOut)}.\n`);
  }
  for (const skill of catalog.skills.values()) {
    if (isRoutable(skill)) continue;
    const { modelInvocable, gates } = skill;
    const why = modelInvocable ? `it lacks ${gates.missingFiles.join(', ')}` : 'it has disable-model-invocation';
    terminal.stderr.write(`Left out "${skill.id}": ${sanitizeLine(why)}.\n`);
  }
}
