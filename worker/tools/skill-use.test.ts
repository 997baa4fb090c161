import { expect, it } from 'vitest';
import type { LoadedSkillText, ToolCall } from '../../core/run/transcript.ts';
import { step } from '../../tests/support/run.ts';
import { withUnreadSkills } from './skill-use.ts';

const { spec } = step('a');
const use = (...ids: string[]) => ({ ids, fingerprint: '', digest: '' });
const body = (state: LoadedSkillText['state'], path?: string): LoadedSkillText => ({
  skill: 'x',
  state,
  path,
  why: '',
  chars: 1,
});
const reads = (path?: string): ToolCall => ({ type: 'call', id: '1', name: 'read_skill', input: { id: 'x', path } });

it.each([
  ['whole, with a resource cut', [body('whole'), body('cut', 'notes.md')], [], undefined],
  ['whole in one of its two places', [body('cut'), body('whole')], [], undefined],
  ['cut', [body('cut'), body('whole', 'notes.md')], [], { cut: ['x'], absent: [] }],
  ['cut, and then read', [body('cut')], [reads()], undefined],
  ['cut, with only a file read', [body('cut')], [reads('notes.md')], { cut: ['x'], absent: [] }],
  ['only named', [body('named')], [], { cut: [], absent: ['x'] }],
  ['left out', [body('left out')], [], { cut: [], absent: ['x'] }],
])('reports whether a skill is unread when it was %s', (_, loaded, calls, unread) => {
  const found = withUnreadSkills(use('x'), { ...spec, skills: ['x'] }, loaded, calls).unread;
  expect(found).toEqual(unread && { ...unread, onDemand: false });
});

it('reports on-demand skills as unread only if the step has no others and is known to have loaded none', () => {
  const offered = { ...spec, skillsOnDemand: ['x', 'y'] };
  const found = [
    withUnreadSkills(use(), offered, [], []),
    withUnreadSkills(use('x'), offered, [], [reads()]),
    withUnreadSkills(use('x'), { ...offered, skills: ['x'] }, [body('whole')], []),
    withUnreadSkills(use(), offered, []),
  ];
  expect(found.map(({ unread }) => unread?.onDemand)).toEqual([true, undefined, undefined, undefined]);
});
