import { relative } from 'node:path';
import type { RetroRun, RunGate } from '../../client/retro/aggregate.ts';
import type { GateAttempt } from '../../client/retro/check-stats.ts';
import type { CatalogPatch } from '../../client/retro/patch.ts';
import type { RetroReport } from '../../client/retro/report.ts';
import { toAccuracyEventJson, toDebtEventJson, toLessonJson } from '../../client/runs/feedback.ts';
import { pickJsonFields, toJsonTime } from '../../client/runs/json.ts';
import { sanitizeLine, sanitizeText, shellQuote } from '../../client/text.ts';
import { draftLesson } from '../../core/feedback/lesson.ts';
import { ACCURACY_WINDOW_RUNS, FLAG_AT, FLAG_RUNS, groupDebtBy } from '../../core/feedback/scores.ts';
import type { StepTotals } from '../../core/feedback/track-record.ts';
import { formatUsd, sumUsage } from '../../core/run/spending.ts';
import { formatCount, truncate } from '../../core/text.ts';
import { formatTable } from './table.ts';
import { printText, type Terminal } from './terminal.ts';

/** The limit for each table, without `--all`. */
const MAX_ROWS = 20;
const MESSAGE_CHARS = 100;

type Cell = string | number;
/** Pass `total` if `rows` is already truncated. */
type Table = (head: string[], rows: Cell[][], total?: number) => string;

export function formatRetro(report: RetroReport, all: boolean): string {
  const table: Table = (head, rows, total = rows.length) => {
    const shown = (all ? rows : rows.slice(0, MAX_ROWS)).map((row) => row.map((cell) => sanitizeLine(String(cell))));
    const how = total > rows.length ? 'To list them all, choose fewer runs and add --all.' : '--all lists them.';
    const rest = total > shown.length ? `…and ${(total - shown.length).toLocaleString('en-US')} more. ${how}\n` : '';
    return rows.length > 0 ? formatTable(head, shown) + rest : '';
  };
  const accuracy = `Evaluator accuracy, over each reviewer's last ${ACCURACY_WINDOW_RUNS} runs`;
  const sections = {
    'Clarification debt': formatDebtSection(report, table),
    [accuracy]: [formatAccuracySection(report, table)],
    'Skills, by version': [formatSkillSection(report, table)],
    Fingerprints: [formatFingerprintSection(report, table)],
    Gates: formatGateSection(report, table),
    Proposals: formatProposalSection(report),
  };
  const parts = Object.entries(sections).map(
    ([title, blocks]) => `${title}\n${(blocks.filter(Boolean).join('\n') || 'None.\n').replaceAll(/^(?=.)/gm, '  ')}`,
  );
  return [formatOverview(report), ...parts].join('\n');
}

const formatDay = (at = 0): string => new Date(at).toISOString().slice(0, 10);
const formatShare = (part: number, whole: number): string => `${part} (${Math.round((100 * part) / whole)}%)`;

/** `2 correct, 1 redo` */
function formatTally(words: readonly string[]): string {
  return [...new Set(words)].map((word) => `${words.filter((each) => each === word).length} ${word}`).join(', ');
}

function formatOverview({ runs, older }: RetroReport): string {
  const days = [...new Set([formatDay(runs.at(-1)?.startedAt), formatDay(runs[0]?.startedAt)])].join(' to ');
  const { inputTokens, outputTokens, usd } = sumUsage(runs.map(({ usage }) => usage));
  const reused = runs.reduce((steps, run) => steps + run.reused, 0);
  return [
    `${formatCount(runs.length, 'run')}, ${days}: ${formatTally(runs.map(({ phase }) => phase.toLowerCase()))}. ` +
      `${formatCount(inputTokens + outputTokens, 'token')}${usd === null ? '' : `, ${formatUsd(usd)}`}.\n`,
    older > 0 ? `Not read: ${formatCount(older, 'older run')}. --last or --since takes more.\n` : '',
    reused > 0 ? `Not counted again: ${formatCount(reused, 'step')} that a rerun reused.\n` : '',
  ].join('');
}

function formatDebtSection({ runs, agents }: RetroReport, table: Table): string[] {
  const byRun = runs.filter(({ debtEvents }) => debtEvents.length > 0).map(toRunDebtRow);
  const byAgent = agents.filter(({ points }) => points > 0).map(toAgentDebtRow);
  return [
    table(['RUN', 'DEBT', 'EVENTS', 'AGENTS', ''], byRun),
    table(['AGENT', 'DEBT', 'RUNS', 'LATEST', ''], byAgent),
  ];
}

function toRunDebtRow(run: RetroRun): Cell[] {
  const events = formatTally(run.debtEvents.map(({ event }) => event));
  const agents = groupDebtBy('agent', run.debtEvents).map(({ id, points }) => `${id} ${points}`);
  return [run.name, run.debt, events, agents.join(', '), draftLesson(run) ? 'lesson drafted' : ''];
}

function toAgentDebtRow({ agent, points, runs, streak, flagged }: RetroReport['agents'][number]): Cell[] {
  const latest = runs.slice(-FLAG_RUNS).map((run) => run.points);
  const flag = flagged ? `flagged for review: ${FLAG_AT} or more in ${streak} runs in a row` : '';
  return [agent, points, runs.length, latest.join(', '), flag];
}

function formatAccuracySection({ reviewers }: RetroReport, table: Table): string {
  const rows = reviewers.map(({ reviewer, points, runs, events, tuning, checklist, pattern }) => {
    const advice = [
      tuning !== 'none' && `tuning ${tuning}`,
      checklist && 'add a checklist line',
      pattern && 'spread its pattern',
    ];
    const tally = formatTally(events.map(({ event }) => event)) || '-';
    return [reviewer, points, runs.length, tally, advice.filter(Boolean).join('; ')];
  });
  return table(['REVIEWER', 'SCORE', 'RUNS', 'EVENTS', ''], rows);
}

const SCORE_COLUMNS = ['STEPS', 'SUCCEEDED', 'DISPUTED', 'RETRIES', 'TOKENS/STEP', 'COST/STEP'];

function toScoreCells({ steps, succeeded, disputed, retries, usage }: StepTotals): Cell[] {
  const tokens = Math.round((usage.inputTokens + usage.outputTokens) / steps).toLocaleString('en-US');
  const cost = usage.usd === null ? 'unknown' : formatUsd(usage.usd / steps);
  return [steps, formatShare(succeeded, steps), disputed, retries, tokens, cost];
}

function formatSkillSection({ skills }: RetroReport, table: Table): string {
  const rows = skills.map((use) => [use.id, use.version ?? 'unknown', formatDay(use.firstAt), ...toScoreCells(use)]);
  return table(['SKILL', 'VERSION', 'SINCE', ...SCORE_COLUMNS], rows);
}

function formatFingerprintSection(report: RetroReport, table: Table): string {
  const rows = report.fingerprints.map((set) => [
    set.fingerprint,
    ...toScoreCells(set),
    [...set.skills, ...set.mcpProviders.map((id) => `${id} (MCP)`)].join(', ') || '-',
  ]);
  return table(['FINGERPRINT', ...SCORE_COLUMNS, 'SKILLS'], rows);
}

function formatGateSection({ gateTotals, gates: histories }: RetroReport, table: Table): string[] {
  const totals = gateTotals.map(({ gate, steps, passedFirst, attempts, passed, failed }) => {
    return [gate, steps, formatShare(passedFirst, steps), attempts, passed, failed];
  });
  const details = histories.map(({ run, step, gate, attempts }) => {
    const results = attempts.map(({ result }) => result).join(', ');
    return [run, step, gate, results, formatLastRemark(attempts)];
  });
  const total = gateTotals.reduce((sum, { steps }) => sum + steps, 0);
  return [
    table(['GATE', 'STEPS', 'PASSED FIRST', 'ATTEMPTS', 'PASSED', 'FAILED'], totals),
    table(['RUN', 'STEP', 'GATE', 'ATTEMPTS', ''], details, total),
  ];
}

/** The author and message of the last attempt that has either. */
function formatLastRemark(attempts: readonly GateAttempt[]): string {
  const { by, message } = attempts.findLast((attempt) => attempt.message ?? attempt.by) ?? {};
  return truncate(sanitizeLine([by, message].filter(Boolean).join(': ')), MESSAGE_CHARS);
}

function formatProposalSection({ proposals: open, patch }: RetroReport): string[] {
  const lines = open.map(({ id, kind, text, run, step, reviewer, file }) => {
    const from = `${kind} ${id}, from step "${step}" of ${run}${reviewer === undefined ? '' : `, for ${reviewer}`}`;
    return `${sanitizeLine(file === undefined ? from : `${from}, in ${file}`)}\n  ${sanitizeLine(text)}\n`;
  });
  return [
    lines.join(''),
    patch?.applied ? `The catalog has ${formatCount(patch.applied, 'earlier proposal')} already.\n` : '',
    patch?.text ? 'Add --patch to print these as a patch.\n' : '',
    !patch && open.length > 0 ? 'Add --patch --catalog DIR to print those that your catalog lacks as a patch.\n' : '',
  ];
}

/** The report as `-o json` prints it. Every field is always present. */
export function toRetroJson(report: RetroReport): object {
  const { runs, agents, reviewers, skills, fingerprints, gateTotals, gates, proposals, patch } = report;
  return {
    runs: runs.map(toRetroRunJson),
    olderRuns: report.older,
    agents,
    reviewers: reviewers.map(({ events, ...reviewer }) => ({
      ...reviewer,
      events: events.map((event) => ({ run: event.run, ...toAccuracyEventJson(event) })),
    })),
    skills: skills.map((skill) => ({
      ...pickJsonFields(skill, 'id', 'version'),
      firstUsedAt: toJsonTime(skill.firstAt),
      lastUsedAt: toJsonTime(skill.lastAt),
      ...toScoreJson(skill),
    })),
    fingerprints: fingerprints.map((set) => ({
      ...pickJsonFields(set, 'fingerprint', 'skills', 'mcpProviders'),
      ...toScoreJson(set),
    })),
    gateTotals,
    gates: gates.map(toGateJson),
    proposals: proposals.map((proposal) => ({
      ...pickJsonFields(proposal, 'id', 'kind', 'text', 'run', 'step', 'reviewer', 'file'),
      agent: proposal.subject.agent ?? null,
      skills: [...proposal.subject.attached, ...proposal.subject.read],
    })),
    patch: patch ? pickJsonFields(patch, 'text', 'base', 'applied') : null,
    warnings: report.warnings,
  };
}

function toRetroRunJson(run: RetroRun): object {
  return {
    ...pickJsonFields(run, 'name', 'phase', 'template'),
    startedAt: toJsonTime(run.startedAt),
    usage: run.usage,
    reusedSteps: run.reused,
    debt: {
      points: run.debt,
      agents: groupDebtBy('agent', run.debtEvents).map(({ id, points }) => ({ agent: id, points })),
      events: run.debtEvents.map(toDebtEventJson),
      lesson: toLessonJson(draftLesson(run)),
    },
  };
}

function toScoreJson({ steps, succeeded, disputed, retries, usage }: StepTotals): object {
  return { steps, succeeded, failed: steps - succeeded, disputed, retries, usage };
}

function toGateJson({ attempts, ...gate }: RunGate): object {
  return {
    ...gate,
    attempts: attempts.map((attempt) => ({
      ...pickJsonFields(attempt, 'result', 'stepAttempt', 'message', 'by'),
      time: toJsonTime(attempt.at),
    })),
  };
}

/** Prints the patch, and on standard error how to apply it. */
export function printCatalogPatch(patch: CatalogPatch, report: RetroReport, terminal: Terminal): void {
  const { text, base, proposals, applied } = patch;
  const lines = proposals.filter(({ file }) => file !== undefined).length;
  const folder = relative(process.cwd(), base);
  const apply = `git ${folder === '' ? '' : `-C ${shellQuote(folder.startsWith('..') ? base : folder)} `}apply`;
  const read = `${formatCount(report.runs.length, 'run')}${report.older > 0 ? `, and not ${report.older} older` : ''}`;
  const known = applied > 0 ? ` The catalog has ${formatCount(applied, 'earlier proposal')} already.` : '';
  const advice = lines > 0 ? ` Read the patch, and apply it with: ${apply} < FILE` : '';
  printText(terminal, text);
  const size = lines > 0 ? formatCount(lines, 'line') : 'Nothing';
  terminal.stderr.write(sanitizeText(`${size} to add, from ${read}.${known}${advice}\n`));
}
