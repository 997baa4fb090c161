// Writes every generated file. With --check it writes nothing, and fails where one differs from its source.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, relative } from 'node:path';
import { parseArgs } from 'node:util';
import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { createProgram } from '../cli/program.ts';
import { customResources } from '../core/api/crds/schemas.ts';
import { buildEditorSchema } from '../core/api/template.ts';
import { printManifest } from '../core/parse/yaml.ts';
import { chartValuesSchema } from './chart-values.ts';
import { buildCrd } from './crds.ts';
import { buildCommandReference } from './reference/commands.ts';
import { buildStatusReference, buildValuesReference, buildWorkflowReference } from './reference/pages.ts';
import { shippedCatalogData } from './shipped-catalog.ts';

/** File contents by path from the repository's root. Undefined means that the file must not exist. */
type Files = Record<string, string | undefined>;

const root = join(import.meta.dirname, '..');
const CHART = 'charts/skillwave';

function run(program: string, args: string[]): string {
  // Fall back to the test cluster's helm.
  const clusterTools = join(process.env.CLUSTER_TOOLS ?? '/opt/cluster-tools', 'k8s/bin');
  const PATH = [join(root, 'node_modules/.bin'), process.env.PATH, clusterTools].join(delimiter);
  return execFileSync(program, args, { cwd: root, encoding: 'utf8', env: { ...process.env, PATH } });
}

function filesUnder(base: string, folder: string): string[] {
  if (!existsSync(join(base, folder))) return [];
  return readdirSync(join(base, folder), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(base, join(entry.parentPath, entry.name)));
}

function yaml(source: string, documents: unknown[]): string {
  return `# Generated from ${source} by \`npm run generate\`.\n${documents.map(printManifest).join('---\n')}`;
}

function jsonSchema(schema: z.ZodType): string {
  return `${JSON.stringify(z.toJSONSchema(schema, { io: 'input', target: 'draft-7' }), undefined, 2)}\n`;
}

function protocol(): Files {
  const output = mkdtempSync(join(tmpdir(), 'skillwave-proto-'));
  try {
    run('buf', ['generate', '--output', output]);
    const files: Files = Object.fromEntries(filesUnder(root, 'proto/generated').map((path) => [path, undefined]));
    for (const path of filesUnder(output, 'proto/generated')) files[path] = readFileSync(join(output, path), 'utf8');
    return files;
  } finally {
    rmSync(output, { recursive: true });
  }
}

function schemas(): Files {
  return {
    'schemas/workflow.schema.json': `${JSON.stringify(buildEditorSchema(), undefined, 2)}\n`,
    [`${CHART}/values.schema.json`]: jsonSchema(chartValuesSchema),
    [`${CHART}/files/crds.yaml`]: yaml('core/api/crds/schemas.ts', customResources.map(buildCrd)),
  };
}

function catalog(): Files {
  return { [`${CHART}/files/catalog.yaml`]: yaml('config/', [{ data: shippedCatalogData(join(root, 'config')) }]) };
}

function reference(): Files {
  const { stdout, stderr } = process;
  const terminal = { stdout, stderr, env: {}, packageRoot: root, signal: AbortSignal.abort() };
  return {
    'docs/reference/workflow.md': buildWorkflowReference(),
    'docs/reference/status.md': buildStatusReference(),
    'docs/reference/commands.md': buildCommandReference(createProgram(terminal, () => {})),
    'docs/reference/values.md': buildValuesReference(
      chartValuesSchema,
      readFileSync(join(root, CHART, 'values.yaml'), 'utf8'),
    ),
  };
}

/** The chart's output is parsed and printed again, so that the text doesn't depend on Helm's version. */
function plainManifests(): Files {
  const namespace = 'skillwave-system';
  const rendered = run('helm', ['template', 'skillwave', CHART, '--namespace', namespace, '--kube-version', '1.34.0']);
  const objects = parseAllDocuments(rendered).flatMap((document): unknown => document.toJS() ?? []);
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  const own = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, labels } };
  return { 'deploy/skillwave.yaml': yaml(CHART, [own, ...objects]) };
}

function update(path: string, text: string | undefined): void {
  if (text === undefined) return rmSync(path);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

const { check } = parseArgs({ options: { check: { type: 'boolean' } } }).values;

// The plain manifests come last, since they are made from the chart's generated files.
for (const generate of [protocol, schemas, catalog, reference, plainManifests]) {
  for (const [name, text] of Object.entries(generate())) {
    const path = join(root, name);
    if (text === (existsSync(path) ? readFileSync(path, 'utf8') : undefined)) continue;
    if (check) process.exitCode = 1;
    else update(path, text);
    console.log(check ? `${name} differs from its source. Run: npm run generate` : `Updated ${name}`);
  }
}
