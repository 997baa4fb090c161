import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import type { SeenRequest } from './model-server.ts';
import { repository } from './paths.ts';

export const guardSkill = join(repository, 'config/workflows/guard_skill.yaml');

const shipped = (name: string) => readFileSync(join(repository, 'config/agent_skills', name), 'utf8');
const cases: Record<'kind' | 'priority' | 'report', string>[] = JSON.parse(
  parse(readFileSync(guardSkill, 'utf8')).spec.inputs.cases,
);

/** A model that triages each case correctly, but rates a security hole urgent only if its skill says so. */
export function triager({ prompt }: SeenRequest) {
  const { kind, priority, report } = cases.find((each) => prompt.includes(each.report))!;
  const missed = report.includes('invoice') && !prompt.includes('security hole is urgent');
  return JSON.stringify({ kind, priority: missed ? 'normal' : priority, reason: 'The report says so.' });
}

/** The files of a catalog in which the shipped skill is edited. */
export const editedTriage = (from: string, to: string) => ({
  'agent_skills/issue_triage.yaml': shipped('issue_triage.yaml'),
  'agent_skills/issue_triage.md': shipped('issue_triage.md').replace(from, to),
});

export const harmful = editedTriage('security hole is urgent even when', 'security hole is normal while');
