import type { Entry, Skill } from '../../core/catalog/catalog.ts';
import { describeContents, isEmpty } from '../../core/catalog/contents.ts';
import { unmetGates } from '../../core/catalog/gates.ts';
import { truncate } from '../../core/input/text.ts';
import { folderLayer } from '../catalog-options.ts';
import { formatTable } from '../table.ts';
import { exit, printJson, printProblems } from '../terminal.ts';
import type { ExitStatus, OutputOptions, Terminal } from '../terminal.ts';
import { oneLine, plain } from '../text.ts';

const USUAL_COLUMNS = 120;
const NARROWEST_DESCRIPTION = 40;

/** Shows what one folder holds. A file that did not load is reported, and fails nothing: `catalog lint` is for that. */
export function catalogList(dir: string, options: OutputOptions, terminal: Terminal): ExitStatus {
  const catalog = folderLayer(dir);
  const skills = [...catalog.skills.values()];
  const agents = [...catalog.agents.values()].map(({ id, type = 'crewai', model }) => ({ id, type, model }));
  const describe = (entry: Entry): Pick<Entry, 'id' | 'description' | 'source'> & { lacks: string[] } => {
    const { id, description, source } = entry;
    return { id, description, source, lacks: unmetGates(entry, terminal.env) };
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
    return exit.success;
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
  terminal.stdout.write(plain(sections.filter(Boolean).join('\n')));
  printProblems(terminal, catalog.problems);
  const hint = isEmpty(catalog) ? ' A skill is a folder with a SKILL.md, or a YAML entry.' : '';
  terminal.stderr.write(`${describeContents(catalog)} in ${dir}.${hint}\n`);
  return exit.success;
}

function skillTable(skills: readonly Skill[], columns: number): string {
  const widestId = skills.reduce((widest, { id }) => Math.max(widest, id.length), 'SKILL'.length);
  const room = Math.max(NARROWEST_DESCRIPTION, columns - widestId - '  FILES  '.length);
  const rows = skills.map(({ id, files, description }) => [id, files.length || 1, shortened(description, room)]);
  return formatTable(['SKILL', 'FILES', 'DESCRIPTION'], rows);
}

function shortened(text: string, room = 2 * NARROWEST_DESCRIPTION): string {
  return truncate(oneLine(text), room);
}
