import { expect, it } from 'vitest';
import { loadTestCatalog, formatProblems, skillMd } from '../../../tests/support/skills.ts';
import { MiB } from '../../limits.ts';
import { withPathsOnDisk } from '../skill-files.ts';

const library = {
  'p/scripts/x.py': 'import helper\nfrom lib import tides\n',
  'p/scripts/helper.py': '',
  'p/lib/tides.py': '',
  'p/notes/private.md': 'Named by nothing.',
  'p/references/guide.md': 'Run ${CLAUDE_PLUGIN_ROOT}/bin/tool.',
  'p/bin/tool': '',
  'p/skills/a/scripts/own.sh': '',
  'p/skills/other/SKILL.md': skillMd('other'),
  'p/skills/other/scripts/y.py': 'open(HERE / "assets" / "t.csv")',
  'p/skills/other/assets/t.csv': '',
};
const load = (body: string, more = {}) => loadTestCatalog(library, { 'p/skills/a/SKILL.md': skillMd('a', body) }, more);

const PLUGIN = '$SKILLWAVE_SKILLS/.libraries/a/p';
const ofX = ['p/lib/tides.py', 'p/scripts/helper.py', 'p/scripts/x.py'];
const ofY = ['p/skills/other/assets/t.csv', 'p/skills/other/scripts/y.py'];

it.each([
  ['${CLAUDE_PLUGIN_ROOT}/scripts/x.py', `${PLUGIN}/scripts/x.py`, ofX],
  ['$CLAUDE_PLUGIN_ROOT/scripts/x.py.', `${PLUGIN}/scripts/x.py.`, ofX],
  ['"${CLAUDE_PLUGIN_ROOT:-.}"/scripts/x.py', `"${PLUGIN}/scripts/x.py"`, ofX],
  ['${CLAUDE_SKILL_DIR}/../../scripts/x.py', `${PLUGIN}/scripts/x.py`, ofX],
  ['${CLAUDE_PLUGIN_ROOT}/lib/<name>.py', `${PLUGIN}/lib/<name>.py`, ['p/lib/tides.py']],
  ['cd ${CLAUDE_PLUGIN_ROOT} && python lib/tides.py', `cd ${PLUGIN} && python lib/tides.py`, ['p/lib/tides.py']],
  [
    '${CLAUDE_PLUGIN_ROOT}/references/guide.md',
    `${PLUGIN}/references/guide.md`,
    ['p/bin/tool', 'p/references/guide.md'],
  ],
  ['${CLAUDE_PLUGIN_ROOT}/skills/a/scripts/own.sh', '$SKILLWAVE_SKILLS/a/scripts/own.sh', []],
  ['${CLAUDE_SKILL_DIR}/scripts/', '$SKILLWAVE_SKILLS/a/scripts/', []],
  ['{baseDir}/scripts/own.sh', '$SKILLWAVE_SKILLS/a/scripts/own.sh', []],
  ['~/.claude/skills/a/scripts/own.sh', '$SKILLWAVE_SKILLS/a/scripts/own.sh', []],
  ['skills/other/scripts/y.py', `${PLUGIN}/skills/other/scripts/y.py`, ofY],
  ['.claude/skills/other/scripts/y.py', `${PLUGIN}/skills/other/scripts/y.py`, ofY],
  ['../other/scripts/y.py', '../other/scripts/y.py', ofY],
  ['skills/other/SKILL.md', 'skills/other/SKILL.md', []],
  ['https://example.com/skills/other/scripts/y.py', 'https://example.com/skills/other/scripts/y.py', []],
  ['soft skills/experience', 'soft skills/experience', []],
])("includes the files for the reference %s, and rewrites it to the step's path", (written, onDisk, files) => {
  const catalog = load(`Run ${written} now`);
  const skill = catalog.skills.get('a')!;
  expect(skill.sharedFiles).toEqual(files);
  expect(withPathsOnDisk(`Run ${written} now`, skill)).toBe(`Run ${onDisk} now`);
  expect(catalog.problems).toEqual([]);
});

it.each([
  '${CLAUDE_PLUGIN_ROOT}/scripts/gone.py',
  '${CLAUDE_PLUGIN_ROOT}/../../outside.py',
  '${CLAUDE_SKILL_DIR}/gone.md',
  'skills/other/scripts/gone.py',
  'skills/gone/scripts/y.py',
  '../other/scripts/gone.py',
])('reports %s as missing, and leaves it as written', (path) => {
  const catalog = load(`Run ${path} now`);
  expect(formatProblems(catalog)).toEqual([expect.stringContaining(`a step will not have: ${path}.`)]);
  expect(withPathsOnDisk(path, catalog.skills.get('a')!)).toBe(path);
});

it.each([
  ['python skills/other/scripts/y.py', ['skills/other/scripts/y.py (p/skills/a/scripts/own.sh must find it']],
  ['python .claude/skills/other/scripts/y.py', ['.claude/skills/other/scripts/y.py (']],
  ['cd $CLAUDE_PLUGIN_ROOT && python skills/other/scripts/y.py', []],
  ['python $CLAUDE_PLUGIN_ROOT/skills/other/scripts/y.py', []],
  ['# Usage: sh skills/a/scripts/own.sh', []],
])("reports a path that a script will not find from the step's directory: %s", (script, missing) => {
  const catalog = load('Run scripts/own.sh', { 'p/skills/a/scripts/own.sh': script });
  expect(formatProblems(catalog)).toEqual(missing.map((path) => expect.stringContaining(`will not have: ${path}`)));
});

it("excludes secrets from a script's folder, and warns if the folder is too large to include", () => {
  const body = '${CLAUDE_PLUGIN_ROOT}/scripts/x.py';
  expect(load(body, { 'p/scripts/.env': 'K=1', 'p/scripts/id_rsa': 'K' }).skills.get('a')?.sharedFiles).toEqual(ofX);
  const large = load(body, { 'p/scripts/model.bin': 'x'.repeat(5 * MiB) });
  expect(large.skills.get('a')?.sharedFiles).toEqual(['p/lib/tides.py', 'p/scripts/x.py']);
  expect(formatProblems(large)).toEqual([expect.stringContaining('p/scripts/ (over 4 MiB')]);
});
