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
import { checkScript } from './shell.ts';
import { checkValues, namesAValue } from './values.ts';

const validate = validateCommand.action;

const MARKS = ['file', 'run', 'cluster', 'status', 'unchecked'];

/** Returns the manifest in a block, adding a header if the block has only a `spec`. */
export function workflowIn({ language, text }: Block): string | undefined {
  // A rerun needs its past run, so only its shape is checked.
  if (language !== 'yaml' || /^ {2}rerun:/m.test(text)) return undefined;
  if (/^kind: Workflow/m.test(text)) return text;
  if (!text.startsWith('spec:')) return undefined;
  return `apiVersion: ${API_VERSION}\nkind: Workflow\nmetadata: { name: example }\n${text}`;
}

/** Warnings count as errors, except those about a repository or a variable that only the reader has. */
async function checkWorkflow(manifest: string, model?: string): Promise<string[]> {
  const terminal = fakeTerminal();
  await validate(join(scratch({ 'example.yaml': manifest }), 'example.yaml'), { model }, terminal);
  return terminal.printed.stderr
    .split('\n')
    .filter((line) => line && !/read only when it runs|is gated off here/.test(line));
}

/** Extracts the scripts from a GitHub Actions workflow, since they contain Skillwave commands. */
function scriptsIn(jobs: Record<string, { steps: { run?: string }[] }>) {
  const scripts = Object.values(jobs).flatMap(({ steps }) => steps.map(({ run }) => run ?? ''));
  return scripts.join('\n').replaceAll(/\${{.*?}}/g, 'VALUE');
}

const checkShape = (schema: ZodType, value: unknown) =>
  schema.safeParse(value).error?.issues.map(({ path, message }) => `${path.join('.')}: ${message}`) ?? [];

async function checkYaml({ text }: Block): Promise<string[] | undefined> {
  const document = parse(text);
  if (document.kind === 'RunCommand') return checkShape(runCommandSchema.shape.spec.strict(), document.spec);
  if (document.kind === 'Workflow') return checkShape(workflowSchema, document);
  if (document.metadata?.labels?.[CATALOG_LABEL])
    return readConfigMaps([document], new Map()).problems.map(formatDiagnostic);
  if (document.jobs) return checkScript(scriptsIn(document.jobs));
  return namesAValue(document) ? checkValues(document) : undefined;
}

async function check(block: Block): Promise<string[] | undefined> {
  const { language, text, marks } = block;
  const workflow = workflowIn(block);
  // A `file` block is checked by the page's own commands, which read it with the right catalog.
  if (language === 'text' || marks.unchecked || marks.file) return [];
  if (workflow) return checkWorkflow(workflow);
  if (language === 'sh' || language === 'console') return checkScript(typedIn(block));
  if (language === 'yaml') return checkYaml(block);
  if (language !== 'json') return undefined;
  return JSON.parse(text).plan_summary ? checkWorkflow(text, 'echo') : [];
}

/** Returns the errors in an example that can be found without running it. */
export async function checkBlock(block: Block): Promise<string[]> {
  const unknown = Object.keys(block.marks).filter((mark) => !MARKS.includes(mark));
  if (unknown.length > 0) return [`unknown mark: ${unknown.join(', ')}`];
  const faults = await check(block).catch((error: unknown) => [getErrorMessage(error)]);
  return faults ?? ['no check fits this block. Mark it unchecked="WHY", or make it "text" if it is output.'];
}
