import { z } from 'zod';
import { readText } from '../catalog/catalog.ts';
import type { Catalog, Skill } from '../catalog/catalog.ts';
import { CATALOG_LABEL, readConfigMaps } from '../catalog/config-maps.ts';
import { objectDocument } from '../input/document.ts';
import { parseShape } from '../input/shape.ts';

const textMap = z.record(z.string(), z.string()).optional();

const checkoutSchema = z.object({
  skills: z
    .array(z.object({ metadata: z.object({ name: z.string(), labels: textMap }), data: textMap, binaryData: textMap }))
    .optional(),
});

/**
 * The layer that a checkout's output holds. Whoever can push to the repository wrote it, so it may supply nothing
 * that runs by itself or is given a variable: no agent, no MCP server, and no skill that has `${VAR}` filled.
 */
export function repositoryLayer(checkout: unknown, folder: string): { layer: Catalog; warnings: string[] } {
  const configMaps = parseShape(objectDocument(checkout), checkoutSchema).value.skills ?? [];
  const read = readConfigMaps(
    configMaps.filter(({ metadata }) => metadata.labels?.[CATALOG_LABEL] !== undefined),
    new Map(configMaps.map((configMap) => [configMap.metadata.name, configMap])),
  );
  const others = [read.agents, read.mcpServers, read.tools].flatMap((entries) => [...entries.keys()]);
  const filling = new Set([...read.skills.values()].filter((skill) => fillsVariables(read, skill)));
  const where = `The workspace's folder "${folder}"`;
  return {
    layer: {
      ...read,
      skills: new Map([...read.skills].filter(([, skill]) => !filling.has(skill))),
      agents: new Map(),
      mcpServers: new Map(),
      tools: new Map(),
      problems: read.problems.map((problem) => ({
        ...problem,
        path: problem.path.replace(/^ConfigMap [^/]*/, () => folder),
      })),
    },
    warnings: [
      ...(read.skills.size === 0 ? [`${where} holds no skill.`] : []),
      ...(others.length > 0
        ? [`${where} may supply only skills, so these entries are left out: ${others.join(', ')}.`]
        : []),
      ...[...filling].map(
        ({ id }) =>
          `${where} may not put the worker's variables in a prompt, so the skill "${id}" is left out. Move it to the catalog.`,
      ),
    ],
  };
}

function fillsVariables(catalog: Catalog, { format, gates, body }: Skill): boolean {
  const declared = [...gates.requiredEnv, ...gates.requiredEnvAny];
  if (format !== 'entry' || declared.length === 0) return false;
  const text = readText(catalog, body);
  return declared.some((name) => text.includes(`\${${name}}`));
}
