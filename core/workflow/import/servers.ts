import { isDeepStrictEqual } from 'node:util';
import type { McpServer } from '../../catalog/catalog.ts';
import { documentAt } from '../../catalog/load/fields.ts';
import { readMcpEntry } from '../../catalog/load/mcp-entry.ts';
import { formatField } from '../../input/document.ts';
import type { FieldPath, InputDocument } from '../../input/document.ts';
import { isFields } from '../../input/fields.ts';
import type { Findings } from '../findings.ts';
import type { McpProvider } from '../mcp.ts';
import { given } from './imported.ts';
import type { Origins } from './origins.ts';

/** Reads a document's lists of MCP servers, and gathers the inline entries that they hold. */
export class ServerLists {
  readonly inline: McpProvider[] = [];
  readonly #document: InputDocument;
  readonly #origins: Origins;
  readonly #findings: Findings;

  constructor(document: InputDocument, origins: Origins, findings: Findings) {
    this.#document = document;
    this.#origins = origins;
    this.#findings = findings;
  }

  /** The ids of a step's list. */
  ids(items: readonly unknown[] | null | undefined, field: FieldPath): string[] | undefined {
    return items?.flatMap((item, index) => this.#idOf(item, [...field, index]) ?? []);
  }

  /** The same for the defaults, where an empty list says nothing. */
  defaultIds(items: readonly unknown[] | null | undefined, field: FieldPath): string[] | undefined {
    return items?.length ? this.ids(items, field) : undefined;
  }

  #idOf(item: unknown, field: FieldPath): string | undefined {
    if (isFields(item) && Object.keys(item).join() !== 'id') return this.#define(field);
    const at = isFields(item) ? [...field, 'id'] : field;
    const { value } = documentAt(this.#document, at);
    const id = typeof value === 'number' ? this.#document.typedText(at) : value;
    if (typeof id === 'string' && id.trim() && !id.includes('://')) return id.trim();
    const mend = 'Give the id of an entry, or an entry with an id and one of stdio and streamable_http.';
    this.#findings.error(field, `${formatField(field)} names no MCP server. ${mend}`);
    return undefined;
  }

  #define(field: FieldPath): string | undefined {
    const exists = (file: string): boolean => {
      const message = `required_files is not judged in an inline entry, so ${file} is taken to be there. Move the entry to a catalog.`;
      this.#findings.warn([...field, 'required_files'], message, 'key');
      return true;
    };
    const { entry, problems } = readMcpEntry(documentAt(this.#document, field), { source: formatField(field), exists });
    this.#findings.add(problems);
    if (!entry) return undefined;
    const provider = toProvider(entry);
    const earlier = this.inline.find(({ id }) => id === entry.id);
    if (!earlier) this.#origins.add(['mcpProviders', this.inline.push(provider) - 1], field);
    else if (!isDeepStrictEqual(earlier, provider)) {
      this.#findings.error([...field, 'id'], `two different MCP servers have the id "${entry.id}". Rename one.`);
    }
    return entry.id;
  }
}

function toProvider(server: McpServer): McpProvider {
  const { id, description, capabilities, goodFor, plannerHint, keywords, gates, transport } = server;
  const some = <T extends object>(items: T): T | undefined => (Object.keys(items).length > 0 ? items : undefined);
  return {
    id,
    ...given({
      description: description || undefined,
      capabilities,
      goodFor,
      plannerHint,
      keywords: some(keywords),
      requiredEnv: some(gates.requiredEnv),
      requiredEnvAny: some(gates.requiredEnvAny),
    }),
    ...(transport.kind === 'stdio'
      ? { stdio: { command: transport.command, ...given({ args: some(transport.args), env: some(transport.env) }) } }
      : { streamableHttp: { url: transport.url, ...given({ headers: some(transport.headers) }) } }),
  };
}
