// Measures what progressive disclosure saves, with a real tokenizer, and how close estimateTokens is to it.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import type { Catalog } from '../../core/catalog/catalog.ts';
import { loadCatalogFolder } from '../../core/catalog/load/folder.ts';
import { composePrompt } from '../../core/prompt/compose.ts';
import { estimateTokens } from '../../core/prompt/tokens.ts';
import { createReadSkillTool } from '../../worker/tools/read-skill.ts';
import { sample, samples } from '../support/paths.ts';
import { promptInput, type PromptOptions } from '../support/prompt.ts';

const SHARE_TARGET = 0.25;
const ON_DEMAND_TARGET = 1500;
const ESTIMATE_RANGE = { least: 0.9, most: 2 };

/** These set no complexity, so it is estimated as for a user's task. */
const SIMPLE_TASKS = {
  'oma-pm': 'Write the acceptance criteria for renaming the Save button.',
  'oma-backend': 'Add a nickname field to the user model.',
  'oma-frontend': 'Change the colour of the Save button to blue.',
  'oma-mobile': 'Change the title of the settings screen.',
  'oma-qa': 'Review the one-line change to the Save button.',
};

const OTHER_SCRIPTS = {
  Chinese: '请检查支付接口的代码，找出所有可能导致重复扣款的问题，并为每个问题写出修复建议。',
  Japanese: '決済APIのコードを確認し、二重請求につながる問題をすべて見つけて、それぞれの修正案を書いてください。',
  Korean: '결제 API의 코드를 검토하여 이중 청구로 이어질 수 있는 문제를 모두 찾고, 각각의 수정 방안을 작성해 주세요.',
  Russian: 'Проверьте код платёжного интерфейса и найдите все ошибки, из-за которых деньги могут списаться дважды.',
  JSON: '{"id":4711,"sha":"9f86d081884c7d659a2feaa0c55ad015","at":"2026-01-01T10:20:30Z"}',
};

const tokenCount = (text: string) => countTokens(text, { disallowedSpecial: new Set() });
const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

function checkTarget(isMet: boolean, line: string) {
  console.log(`  ${line}${isMet ? '' : '  MISSED'}`);
  if (!isMet) process.exitCode = 1;
}

function textsIn(folder: string) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'utf8'));
}

/** Counts the tokens of the first request: both messages, and the tool definition if the tool is offered. */
function firstRequest(catalog: Catalog, options: PromptOptions) {
  const { prompt, readable, warnings } = composePrompt(promptInput(catalog, options));
  const { name, description, inputSchema } = createReadSkillTool(catalog, readable, {}, () => {});
  const tool = JSON.stringify({ type: 'function', function: { name, description, parameters: inputSchema } });
  const tokens = sum([prompt.system, prompt.user, readable.length > 0 ? tool : ''].map(tokenCount));
  return { tokens, complexity: prompt.complexity, isCut: warnings.length > 0 };
}

function simpleTasks(library: string) {
  console.log("First prompt of a simple task, against the skill's files and _shared/core (target: at most 25%)");
  const catalog = loadCatalogFolder(library);
  const core = sum(textsIn(join(library, '_shared/core')).map(tokenCount));
  const rows = Object.entries(SIMPLE_TASKS).map(([id, description]) => {
    const { tokens, complexity } = firstRequest(catalog, { skills: [id], description });
    if (complexity !== 'simple') checkTarget(false, `${id}: the task was estimated as ${complexity}`);
    return { id, tokens, all: core + sum(textsIn(join(library, id)).map(tokenCount)) };
  });
  const total = { id: 'total', tokens: sum(rows.map((row) => row.tokens)), all: sum(rows.map((row) => row.all)) };
  for (const { id, tokens, all } of [...rows, total]) {
    const share = tokens / all;
    checkTarget(share <= SHARE_TARGET, `${id.padEnd(13)} ${tokens} of ${all} tokens, ${(100 * share).toFixed(1)}%`);
  }
}

function onDemand(name: string, library: string) {
  const catalog = loadCatalogFolder(library);
  const bare = firstRequest(catalog, {}).tokens;
  const skills = [...catalog.skills.values()].filter(({ modelInvocable }) => modelInvocable);
  const longest = skills.toSorted((a, b) => tokenCount(b.description) - tokenCount(a.description));
  for (const [which, chosen] of Object.entries({ 'the first ten': skills, 'the ten longest': longest })) {
    const { tokens, isCut } = firstRequest(catalog, { skillsOnDemand: chosen.slice(0, 10).map(({ id }) => id) });
    const added = tokens - bare;
    checkTarget(
      added < ON_DEMAND_TARGET,
      `${name}, ${which}: ${added} tokens${isCut ? ', with descriptions cut' : ''}`,
    );
  }
}

function estimates(name: string, texts: string[]) {
  const ratios = texts.map((text) => estimateTokens(text) / tokenCount(text)).toSorted((a, b) => a - b);
  const [least, median, most] = [ratios[0]!, ratios[ratios.length >> 1]!, ratios.at(-1)!];
  const spread = texts.length > 1 ? ` (median of ${texts.length}; ${least.toFixed(2)} to ${most.toFixed(2)})` : '';
  checkTarget(least >= ESTIMATE_RANGE.least && most <= ESTIMATE_RANGE.most, `${name}: ${median.toFixed(2)}${spread}`);
}

const libraries = { 'oh-my-agent': sample('oh-my-agent/skills'), 'wshobson-agents': sample('wshobson-agents') };
if (samples) {
  simpleTasks(libraries['oh-my-agent']);
  console.log("Ten skills on demand, with read_skill's definition (target: under 1,500 tokens)");
  for (const [name, library] of Object.entries(libraries)) onDemand(name, library);
} else {
  console.log('Simple tasks and skills on demand are skipped: SKILLWAVE_SAMPLES is unset.');
}
console.log('estimateTokens over the count of o200k_base (target: 0.9 to 2)');
if (samples) estimates("the libraries' files", Object.values(libraries).flatMap(textsIn));
for (const [name, text] of Object.entries(OTHER_SCRIPTS)) estimates(name, [text]);
