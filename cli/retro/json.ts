import { lessonOf } from '../../core/learning/lesson.ts';
import { debtBy } from '../../core/learning/scores.ts';
import type { Score } from '../../core/retro/outcome.ts';
import type { RunGate, RunLine } from '../../core/retro/retro.ts';
import { accuracyEventJson, debtEventJson, lessonJson } from '../runs/debt.ts';
import { fieldsOf, timeOf } from '../runs/json.ts';
import type { Report } from './report.ts';

/** The report as `-o json` prints it. Every field is always there. */
export function retroJson(report: Report): object {
  const { runs, agents, reviewers, skills, fingerprints, gateTotals, gates, proposals, patch } = report;
  return {
    runs: runs.map(runJson),
    olderRuns: report.older,
    agents,
    reviewers: reviewers.map(({ events, ...reviewer }) => ({
      ...reviewer,
      events: events.map((event) => ({ run: event.run, ...accuracyEventJson(event) })),
    })),
    skills: skills.map((skill) => ({
      ...fieldsOf(skill, 'id', 'version'),
      firstUsedAt: timeOf(skill.firstAt),
      lastUsedAt: timeOf(skill.lastAt),
      ...scoreJson(skill),
    })),
    fingerprints: fingerprints.map((set) => ({
      ...fieldsOf(set, 'fingerprint', 'skills', 'mcpProviders'),
      ...scoreJson(set),
    })),
    gateTotals,
    gates: gates.map(gateJson),
    proposals: proposals.map((proposal) => ({
      ...fieldsOf(proposal, 'id', 'kind', 'text', 'run', 'step', 'reviewer', 'file'),
      agent: proposal.subject.agent ?? null,
      skills: [...proposal.subject.attached, ...proposal.subject.read],
    })),
    patch: patch ? fieldsOf(patch, 'text', 'base', 'applied') : null,
    warnings: report.warnings,
  };
}

function runJson(run: RunLine): object {
  return {
    ...fieldsOf(run, 'name', 'phase', 'template'),
    startedAt: timeOf(run.startedAt),
    usage: run.usage,
    reusedSteps: run.reused,
    debt: {
      points: run.debt,
      agents: debtBy('agent', run.debtEvents).map(({ id, points }) => ({ agent: id, points })),
      events: run.debtEvents.map(debtEventJson),
      lesson: lessonJson(lessonOf(run)),
    },
  };
}

function scoreJson({ steps, succeeded, disputed, retries, usage }: Score): object {
  return { steps, succeeded, failed: steps - succeeded, disputed, retries, usage };
}

function gateJson({ attempts, ...gate }: RunGate): object {
  return {
    ...gate,
    attempts: attempts.map((attempt) => ({
      ...fieldsOf(attempt, 'result', 'stepAttempt', 'message', 'by'),
      time: timeOf(attempt.at),
    })),
  };
}
