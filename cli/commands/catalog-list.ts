import { loadFolderLayer } from '../../client/local/catalog.ts';
import { sanitizeLine, sanitizeText } from '../../client/text.ts';
import {
  describeCatalogContents,
  findUnmetGates,
  isCatalogEmpty,
  type CatalogEntry,
  type Skill,
} from '../../core/catalog/catalog.ts';
import { truncate } from '../../core/text.ts';
import { formatTable } from '../output/table.ts';
import {
  exitCode,
  printJson,
  printProblems,
  type ExitCode,
  type OutputOptions,
  type Terminal,
} from '../output/terminal.ts';

const USUAL_COLUMNS = 120;
const NARROWEST_DESCRIPTION = 40;

/**
 * Lists a folder's entries. A file that fails to load is reported but does not fail the command; `catalog lint` does
 * that.
 */
export function catalogList(dir: string, options: OutputOptions, terminal: Terminal): ExitCode {
  const catalog = loadFolderLayer(dir);
  const skills = [...catalog.skills.values()];
  const agents = [...catalog.agents.values()].map(({ id, type = 'crewai', model }) => ({ id, type, model }));
  const describe = (entry: CatalogEntry): Pick<CatalogEntry, 'id' | 'description' | 'source'> & { lacks: string[] } => {
    const { id, description, source } = entry;
    return { id, description, source, lacks: findUnmetGates(entry, terminal.env) };
  };
  const servers = [...catalog.mcpServers.values()].map((server) => ({
    ...describe(server),
    transport: server.transport.kind,
  }));
  const tools = [...catalog.tools.values()].map(describe);
  if (options.output === 'json') {
    printJson(terminal, {
      skills: skills.map(describe),
      agents,
      mcpProviders: servers,
      tools,
      problems: catalog.problems,
    });
    return exitCode.success;
  }
  const agentRows = agents.map(({ id, type, model }) => [id, type, model ?? '']);
  const serverRows = servers.map(({ id, transport, description }) => [id, transport, shortened(description)]);
  const toolRows = tools.map(({ id, description }) => [id, shortened(description)]);
  const gated = [...skills.map(describe), ...servers, ...tools].filter(({ lacks }) => lacks.length > 0);
  const sections = [
    skills.length > 0 && skillTable(skills, terminal.stdout.columns ?? USUAL_COLUMNS),
    servers.length > 0 && formatTable(['MCP SERVER', 'TRANSPORT', 'DESCRIPTION'], serverRows),
    tools.length > 0 && formatTable(['TOOL', 'DESCRIPTION'], toolRows),
    gated.map(({ id, lacks }) => `${id} is gated off here: it lacks ${lacks.join(' and ')}.\n`).join(''),
    agents.length > 0 && formatTable(['AGENT', 'TYPE', 'MODEL'], agentRows),
  ];
  terminal.stdout.write(sanitizeText(sections.filter(Boolean).join('\n')));
  printProblems(terminal, catalog.problems);
  const hint = isCatalogEmpty(catalog) ? ' A skill is a folder with a SKILL.md, or a YAML entry.' : '';
  terminal.stderr.write(`${describeCatalogContents(catalog)} in ${dir}.${hint}\n`);
  return exitCode.success;
}

function skillTable(skills: readonly Skill[], columns: number): string {
  const widestId = skills.reduce((widest, { id }) => Math.max(widest, id.length), 'SKILL'.length);
  const room = Math.max(NARROWEST_DESCRIPTION, columns - widestId - '  FILES  '.length);
  const rows = skills.map(({ id, files, description }) => [id, files.length || 1, shortened(description, room)]);
  return formatTable(['SKILL', 'FILES', 'DESCRIPTION'], rows);
}

function shortened(text: string, room = 2 * NARROWEST_DESCRIPTION): string {
  return truncate(sanitizeLine(text), room);
}
