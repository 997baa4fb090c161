import type { VNode } from 'preact';
import type { Comparison, SkillChange, StepComparison } from '../../../diff/comparison.ts';
import {
  causesOf,
  deltasOf,
  describeSkill,
  resultsOf,
  reuseNoteOn,
  runFacts,
  standingOf,
  titled,
  whyOf,
  worstFirst,
} from '../../../diff/words.ts';
import { count } from '../format.ts';
import { Badge } from '../parts/badge.tsx';
import { Empty } from '../parts/states.tsx';
import { Table, Why } from '../parts/table.tsx';
import { here, href, refine } from '../route.ts';
import { Facts, OutcomeBadge } from './facts.tsx';
import { TextDiffs } from './lines.tsx';

const VERDICTS = { Passed: 'Complete', Failed: 'Failed', Undecided: 'Waiting' } as const;

/** What `diff --check` would say, the totals, what the runs were given, their steps, and what came of them. */
export function Overview({ comparison, all }: { comparison: Comparison; all: boolean }): VNode {
  const { verdict, warnings, skills, steps } = comparison;
  const health = VERDICTS[verdict.result];
  return (
    <div class="stacked">
      <p class="notice" data-health={health} role="status">
        <Badge health={health} label={verdict.result} /> {verdict.message}
      </p>
      {warnings.map((warning) => (
        <p class="notice" data-health="Concern">
          {warning}
        </p>
      ))}
      <Facts runs={comparison} facts={runFacts(comparison)} />
      <p class="aside">{reuseNoteOn(comparison)}</p>
      {skills.map((skill) => (
        <Skill skill={skill} />
      ))}
      <TextDiffs diffs={causesOf(comparison)} />
      <Steps steps={steps} all={all} />
      <TextDiffs diffs={resultsOf(comparison)} />
    </div>
  );
}

function Skill({ skill }: { skill: SkillChange }): VNode {
  return (
    <>
      <p>
        Skill <a href={href(['skills', skill.id])}>{skill.id}</a> {describeSkill(skill)}.
      </p>
      {skill.files && <TextDiffs diffs={titled(skill.id, skill.files)} />}
    </>
  );
}

function Steps({ steps, all }: { steps: StepComparison[]; all: boolean }): VNode {
  const differing = steps.filter(({ outcome }) => outcome !== 'Same');
  const rows = (all ? steps : differing).toSorted(worstFirst);
  return (
    <>
      <div class="heading">
        <h2>Steps</h2>
        {differing.length < steps.length && (
          <button aria-pressed={all} onClick={() => refine({ all: all ? '' : '1' })}>
            Show {count(steps.length - differing.length, 'step')} with no difference
          </button>
        )}
      </div>
      {rows.length === 0 ? (
        <Empty title="No step differs" />
      ) : (
        <Table
          label="Steps"
          rows={rows}
          keyOf={({ id, outcome }) => `${id} ${outcome}`}
          columns={[
            { head: 'Step', cell: ({ id }) => <a href={here({ step: id })}>{id}</a> },
            { head: 'Outcome', cell: ({ outcome }) => <OutcomeBadge outcome={outcome} /> },
            { head: 'Before', cell: ({ before }) => standingOf(before) },
            { head: 'After', cell: ({ after }) => standingOf(after) },
            { head: 'Differs in', cell: ({ differs }) => differs.join(', ') },
            { head: 'Why', kind: 'wide', cell: ({ after }) => <Why text={whyOf(after)} /> },
            { head: 'Tokens', kind: 'figure', cell: (step) => deltasOf(step).tokens || '–' },
            { head: 'Cost', kind: 'figure', cell: (step) => deltasOf(step).cost || '–' },
          ]}
        />
      )}
    </>
  );
}
