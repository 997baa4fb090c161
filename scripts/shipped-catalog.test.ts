import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { readCatalogText, type Catalog } from '../core/catalog/catalog.ts';
import { loadCatalogFolder } from '../core/catalog/load/folder.ts';
import { readConfigMaps } from '../core/catalog/pack/config-maps.ts';
import { repository } from '../tests/support/paths.ts';

const essence = (catalog: Catalog) => ({
  skills: Object.fromEntries(
    [...catalog.skills].map(([id, { description, keywords, gates, inject, body }]) => [
      id,
      { description, keywords, gates, inject, body: readCatalogText(catalog, body) },
    ]),
  ),
  agents: Object.fromEntries([...catalog.agents].map(([id, agent]) => [id, { ...agent, source: undefined }])),
  problems: catalog.problems,
});

it('gives a cluster the skills and agents that the CLI ships', () => {
  const objects = parseAllDocuments(readFileSync(join(repository, 'deploy/skillwave.yaml'), 'utf8'));
  const configMaps = objects.map((object) => object.toJS()).filter(({ kind }) => kind === 'ConfigMap');
  const inCluster = essence(readConfigMaps(configMaps, new Map()));
  expect(Object.keys(inCluster.skills)).toContain('echo_skill');
  expect(inCluster).toEqual(essence(loadCatalogFolder(join(repository, 'config'))));
});
