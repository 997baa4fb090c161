import { join } from 'node:path';
import { parse } from 'yaml';
import type { ZodType } from 'zod';
import { validateCommand } from '../../cli/commands/preview.ts';
import { runCommandSchema } from '../../core/api/crds/schemas.ts';
import { API_VERSION, workflowSchema } from '../../core/api/manifest.ts';
import { CATALOG_LABEL, readConfigMaps } from '../../core/catalog/pack/config-maps.ts';
import { formatDiagnostic, getErrorMessage } from '../../core/parse/diagnostics.ts';
import { scratch } from '../support/scratch.ts';
import { fakeTerminal } from '../support/terminal.ts';
import { typedIn, type Block } from './manual.ts';
import { faultsOfScript } from './shell.ts';
import { faultsOfValues, namesAValue } from './values.ts';

const validate = validateCommand.action;

const MARKS = ['file', 'run', 'cluster', 'status', 'unchecked'];

/** The manifest that a block is, or whose `spec` it is. */
export function workflowIn({ language, text }: Block): string | undefined {
  // A rerun needs its past run, so only its shape is checked.
  if (language !== 'yaml' || /^ {2}rerun:/m.test(text)) return undefined;
  if (/^kind: Workflow/m.test(text)) return text;
  if (!text.startsWith('spec:')) return undefined;
  return `apiVersion: ${API_VERSION}\nkind: Workflow\nmetadata: { name: example }\n${text}`;
}

/** A warning is a fault too, but for those about a repository or a variable that only the reader has. */
async function faultsOfWorkflow(manifest: string, model?: string): Promise<string[]> {
  const terminal = fakeTerminal();
  await validate(join(scratch({ 'example.yaml': manifest }), 'example.yaml'), { model }, terminal);
  return terminal.printed.stderr
    .split('\n')
    .filter((line) => line && !/read only when it runs|is gated off here/.test(line));
}

/** GitHub's workflows are another tool's files, but the commands in them are ours. */
function scriptsIn(jobs: Record<string, { steps: { run?: string }[] }>) {
  const scripts = Object.values(jobs).flatMap(({ steps }) => steps.map(({ run }) => run ?? ''));
  return scripts.join('\n').replaceAll(/\${{.*?}}/g, 'VALUE');
}

const faultsOfShape = (schema: ZodType, value: unknown) =>
  schema.safeParse(value).error?.issues.map(({ path, message }) => `${path.join('.')}: ${message}`) ?? [];

async function faultsOfYaml({ text }: Block): Promise<string[] | undefined> {
  const document = parse(text);
  if (document.kind === 'RunCommand') return faultsOfShape(runCommandSchema.shape.spec.strict(), document.spec);
  if (document.kind === 'Workflow') return faultsOfShape(workflowSchema, document);
  if (document.metadata?.labels?.[CATALOG_LABEL])
    return readConfigMaps([document], new Map()).problems.map(formatDiagnostic);
  if (document.jobs) return faultsOfScript(scriptsIn(document.jobs));
  return namesAValue(document) ? faultsOfValues(document) : undefined;
}

async function check(block: Block): Promise<string[] | undefined> {
  const { language, text, marks } = block;
  const workflow = workflowIn(block);
  // The page's own commands read a file, with the catalog that it is meant for.
  if (language === 'text' || marks.unchecked || marks.file) return [];
  if (workflow) return faultsOfWorkflow(workflow);
  if (language === 'sh' || language === 'console') return faultsOfScript(typedIn(block));
  if (language === 'yaml') return faultsOfYaml(block);
  if (language !== 'json') return undefined;
  return JSON.parse(text).plan_summary ? faultsOfWorkflow(text, 'echo') : [];
}

/** What is wrong with an example, as far as that shows without running it. */
export async function faultsOfBlock(block: Block): Promise<string[]> {
  const unknown = Object.keys(block.marks).filter((mark) => !MARKS.includes(mark));
  if (unknown.length > 0) return [`unknown mark: ${unknown.join(', ')}`];
  const faults = await check(block).catch((error: unknown) => [getErrorMessage(error)]);
  return faults ?? ['no check fits this block. Mark it unchecked="WHY", or make it "text" if it is output.'];
}
