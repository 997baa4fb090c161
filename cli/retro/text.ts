import { count, truncate } from '../../core/input/text.ts';
import { WINDOW_RUNS } from '../../core/learning/accuracy.ts';
import { FLAG_AT, FLAG_RUNS } from '../../core/learning/debt.ts';
import { lessonOf } from '../../core/learning/lesson.ts';
import { debtBy } from '../../core/learning/scores.ts';
import type { GateAttempt } from '../../core/retro/gates.ts';
import { addScore, noScore } from '../../core/retro/outcome.ts';
import type { Score } from '../../core/retro/outcome.ts';
import { formatUsd } from '../../core/run/spending.ts';
import { formatTable } from '../table.ts';
import { oneLine } from '../text.ts';
import type { Report } from './report.ts';

/** Of each table, without `--all`. */
const ROWS = 20;
const MESSAGE_CHARS = 100;

type Cell = string | number;
/** `total` is for a table that was given only some of its rows. */
type Table = (head: string[], rows: Cell[][], total?: number) => string;

/** The report for a terminal. */
export function retroText(report: Report, all: boolean): string {
  const table: Table = (head, rows, total = rows.length) => {
    const shown = (all ? rows : rows.slice(0, ROWS)).map((row) => row.map((cell) => oneLine(String(cell))));
    const how = total > rows.length ? 'To list them all, choose fewer runs and add --all.' : '--all lists them.';
    const rest = total > shown.length ? `…and ${(total - shown.length).toLocaleString('en-US')} more. ${how}\n` : '';
    return rows.length > 0 ? formatTable(head, shown) + rest : '';
  };
  const sections = {
    'Clarification debt': debt(report, table),
    [`Evaluator accuracy, over each reviewer's last ${WINDOW_RUNS} runs`]: [accuracy(report, table)],
    'Skills, by version': [skills(report, table)],
    Fingerprints: [fingerprints(report, table)],
    Gates: gates(report, table),
    Proposals: proposals(report),
  };
  const parts = Object.entries(sections).map(
    ([title, blocks]) => `${title}\n${(blocks.filter(Boolean).join('\n') || 'None.\n').replaceAll(/^(?=.)/gm, '  ')}`,
  );
  return [overview(report), ...parts].join('\n');
}

const dayOf = (at = 0): string => new Date(at).toISOString().slice(0, 10);
const share = (part: number, whole: number): string => `${part} (${Math.round((100 * part) / whole)}%)`;

/** `2 correct, 1 redo` */
function tallied(words: readonly string[]): string {
  return [...new Set(words)].map((word) => `${words.filter((each) => each === word).length} ${word}`).join(', ');
}

function overview({ runs, older }: Report): string {
  const days = [...new Set([dayOf(runs.at(-1)?.startedAt), dayOf(runs[0]?.startedAt)])].join(' to ');
  const sum = noScore();
  for (const { usage } of runs) addScore(sum, { ...noScore(), usage });
  const { inputTokens, outputTokens, usd } = sum.usage;
  const reused = runs.reduce((steps, run) => steps + run.reused, 0);
  return [
    `${count(runs.length, 'run')}, ${days}: ${tallied(runs.map(({ phase }) => phase.toLowerCase()))}. ` +
      `${count(inputTokens + outputTokens, 'token')}${usd === null ? '' : `, ${formatUsd(usd)}`}.\n`,
    older > 0 ? `Not read: ${count(older, 'older run')}. --last or --since takes more.\n` : '',
    reused > 0 ? `Not counted again: ${count(reused, 'step')} that a rerun reused.\n` : '',
  ].join('');
}

function debt({ runs, agents }: Report, table: Table): string[] {
  const byRun = runs
    .filter(({ debtEvents }) => debtEvents.length > 0)
    .map((run) => [
      run.name,
      run.debt,
      tallied(run.debtEvents.map(({ event }) => event)),
      debtBy('agent', run.debtEvents)
        .map(({ id, points }) => `${id} ${points}`)
        .join(', '),
      lessonOf(run) ? 'lesson drafted' : '',
    ]);
  const byAgent = agents
    .filter(({ points }) => points > 0)
    .map(({ agent, points, runs: its, streak, flagged }) => [
      agent,
      points,
      its.length,
      its
        .slice(-FLAG_RUNS)
        .map((run) => run.points)
        .join(', '),
      flagged ? `flagged for review: ${FLAG_AT} or more in ${streak} runs in a row` : '',
    ]);
  return [
    table(['RUN', 'DEBT', 'EVENTS', 'AGENTS', ''], byRun),
    table(['AGENT', 'DEBT', 'RUNS', 'LATEST', ''], byAgent),
  ];
}

function accuracy({ reviewers }: Report, table: Table): string {
  const rows = reviewers.map(({ reviewer, points, runs, events, tuning, checklist, pattern }) => [
    reviewer,
    points,
    runs.length,
    tallied(events.map(({ event }) => event)) || '-',
    [tuning !== 'none' && `tuning ${tuning}`, checklist && 'add a checklist line', pattern && 'spread its pattern']
      .filter(Boolean)
      .join('; '),
  ]);
  return table(['REVIEWER', 'SCORE', 'RUNS', 'EVENTS', ''], rows);
}

const SCORE = ['STEPS', 'SUCCEEDED', 'DISPUTED', 'RETRIES', 'TOKENS/STEP', 'COST/STEP'];

function scoreCells({ steps, succeeded, disputed, retries, usage }: Score): Cell[] {
  const tokens = Math.round((usage.inputTokens + usage.outputTokens) / steps).toLocaleString('en-US');
  const cost = usage.usd === null ? 'unknown' : formatUsd(usage.usd / steps);
  return [steps, share(succeeded, steps), disputed, retries, tokens, cost];
}

function skills(report: Report, table: Table): string {
  return table(
    ['SKILL', 'VERSION', 'SINCE', ...SCORE],
    report.skills.map((skill) => [skill.id, skill.version ?? 'unknown', dayOf(skill.firstAt), ...scoreCells(skill)]),
  );
}

function fingerprints(report: Report, table: Table): string {
  const rows = report.fingerprints.map((set) => [
    set.fingerprint,
    ...scoreCells(set),
    [...set.skills, ...set.mcpProviders.map((id) => `${id} (MCP)`)].join(', ') || '-',
  ]);
  return table(['FINGERPRINT', ...SCORE, 'SKILLS'], rows);
}

function gates({ gateTotals, gates: tried }: Report, table: Table): string[] {
  const totals = gateTotals.map(({ gate, steps, passedFirst, attempts, passed, failed }) => [
    gate,
    steps,
    share(passedFirst, steps),
    attempts,
    passed,
    failed,
  ]);
  const each = tried.map(({ run, step, gate, attempts }) => [
    run,
    step,
    gate,
    attempts.map(({ result }) => result).join(', '),
    remarkOn(attempts),
  ]);
  const total = gateTotals.reduce((sum, { steps }) => sum + steps, 0);
  return [
    table(['GATE', 'STEPS', 'PASSED FIRST', 'ATTEMPTS', 'PASSED', 'FAILED'], totals),
    table(['RUN', 'STEP', 'GATE', 'ATTEMPTS', ''], each, total),
  ];
}

/** The last thing that was said. */
function remarkOn(attempts: readonly GateAttempt[]): string {
  const { by, message } = attempts.findLast((attempt) => attempt.message ?? attempt.by) ?? {};
  return truncate(oneLine([by, message].filter(Boolean).join(': ')), MESSAGE_CHARS);
}

function proposals({ proposals: open, patch }: Report): string[] {
  const lines = open.map(({ id, kind, text, run, step, reviewer, file }) => {
    const from = `${kind} ${id}, from step "${step}" of ${run}${reviewer === undefined ? '' : `, for ${reviewer}`}`;
    return `${oneLine(file === undefined ? from : `${from}, in ${file}`)}\n  ${oneLine(text)}\n`;
  });
  return [
    lines.join(''),
    patch?.applied ? `The catalog has ${count(patch.applied, 'earlier proposal')} already.\n` : '',
    patch?.text ? 'Add --patch to print these as a patch.\n' : '',
    !patch && open.length > 0 ? 'Add --patch --catalog DIR to print those that your catalog lacks as a patch.\n' : '',
  ];
}
