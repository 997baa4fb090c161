import { describe, expect, it } from 'vitest';
import { expandText, manifestText, catchInputError, smallCatalog } from '../../tests/support/workflow.ts';

const skill = (id: string, description: string, more = '') => ({
  [`agent_skills/${id}/SKILL.md`]: `---\nname: ${id}\ndescription: ${description}\n${more}---\nDo it well.\n`,
});
const gated = (gate: string) => ({
  'agent_skills/db-audit.yaml': `id: db-audit\ndescription: Audits databases\n${gate}\ncontent: {body: Audit.}`,
});

function run(fields: object, files: Record<string, string> = {}) {
  const steps = [{ id: 'a', agent: 'echo', description: 'Work.', ...fields }];
  const made = expandText(manifestText({ inputs: { job: 'cut a release' }, steps }), smallCatalog(files));
  return { ...made, ...made.steps[0]! };
}

describe('skills: auto', () => {
  it('routes the task with its inputs filled, and says why', () => {
    const { spec, work, warnings } = run({ skills: 'auto', description: 'Please {job}.' });
    expect([spec.skills, warnings]).toEqual([['release_process'], []]);
    expect(work).toMatchObject({ routed: [{ id: 'release_process', why: expect.stringContaining('release') }] });
  });

  it('warns where nothing fits', () => {
    const { spec, warnings } = run({ skills: 'auto', description: 'Bake sourdough bread.' });
    expect([spec.skills, warnings]).toEqual([[], [expect.stringContaining('no skill fits step "a"')]]);
  });

  it('gets a hint when it is written inside a list', () => {
    expect(catchInputError(() => run({ skills: ['auto'] }))).toContain('without brackets');
  });
});

describe('skill requirements', () => {
  it('name the file that a skill lacks', () => {
    const message = catchInputError(() => run({ skills: ['db-audit'] }, gated('required_files: [schema.sql]')));
    expect(message).toMatch(/"db-audit", which is gated off: it lacks the file \S*schema\.sql/);
  });

  it('leave environment variables for the worker to check', () => {
    const { spec, warnings } = run({ skills: ['db-audit'] }, gated('required_env: [DB_URL]'));
    expect([spec.skills, warnings]).toEqual([['db-audit'], []]);
  });
});

describe('skillsOnDemand', () => {
  const hidden = skill('db-drop', 'Drops a database', 'disable-model-invocation: true\n');

  it('expands globs to what a model may load and the prompt lacks, and pins those', () => {
    const files = {
      ...skill('db-tune', 'Tunes'),
      ...skill('db-copy', 'Copies'),
      ...hidden,
      ...gated('required_files: [x]'),
    };
    const { spec, pinned, warnings } = run(
      { skills: ['db-copy'], skillsOnDemand: ['db-*', 'pr_review', 'db-tune'] },
      files,
    );
    expect(spec.skillsOnDemand).toEqual(['db-tune', 'pr_review']);
    expect([...pinned.skills.keys()].sort()).toEqual(['db-copy', 'db-tune', 'pr_review']);
    expect(warnings).toEqual([expect.stringContaining('"db-audit" is gated off')]);
  });

  it('never offers a skill with disable-model-invocation, which skills may still name', () => {
    const { spec, warnings } = run({ skillsOnDemand: ['db-drop'] }, hidden);
    expect([spec.skillsOnDemand, warnings]).toEqual([[], [expect.stringContaining('disable-model-invocation')]]);
    expect(run({ skills: ['db-drop'] }, hidden).spec.skills).toEqual(['db-drop']);
  });

  it('refuses an unknown id, and warns of a glob that matches nothing', () => {
    expect(catchInputError(() => run({ skillsOnDemand: ['pr-review'] }))).toContain('Did you mean "pr_review"?');
    expect(run({ skillsOnDemand: ['qa-*'] }).warnings).toEqual([expect.stringContaining('"qa-*" in skillsOnDemand')]);
  });

  it('shortlists a long list: the named ones, then those that fit the task', () => {
    const many = Array.from({ length: 40 }, (_, at) => skill(`filler-${at}`, `Paints wall number ${at}`));
    const files = Object.assign({}, ...many, skill('zebra', 'Counts zebras'));
    const { spec, warnings } = run({ description: 'Count the zebras.', skillsOnDemand: ['*', 'filler-9'] }, files);
    expect(spec.skillsOnDemand).toHaveLength(20);
    expect(spec.skillsOnDemand.slice(0, 2)).toEqual(['filler-9', 'zebra']);
    expect(warnings).toEqual([expect.stringContaining('has 43 skills on demand, and is offered the 20')]);
  });
});
