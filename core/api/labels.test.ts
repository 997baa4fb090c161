import { expect, it } from 'vitest';
import { buildJobName, buildRunLabels, labelKeys } from './labels.ts';

const buildRunRef = (name: string, uid = 'first') => ({ namespace: 'team', name, uid });
const getWorkflowLabel = (name: string) => buildRunLabels(buildRunRef(name))[labelKeys.workflow];

it('gives legal names to a Workflow of 253 characters, wherever its dots and dashes fall', () => {
  for (let at = 1; at < 70; at++) {
    for (const joint of ['.', '-', '---']) {
      const name = `${'a'.repeat(at)}${joint}`.padEnd(253, 'b');
      expect(getWorkflowLabel(name)).toMatch(/^[a-z0-9][-.a-z0-9]{0,61}[a-z0-9]$/);
      expect(buildJobName(buildRunRef(name), 9_999_999)).toMatch(/^[a-z0-9][-a-z0-9]{0,61}[a-z0-9]$/);
    }
  }
});

it('keeps a name of 63 characters as its label, and distinguishes longer ones', () => {
  const most = 'a'.repeat(63);
  expect(getWorkflowLabel(most)).toBe(most);
  expect(getWorkflowLabel(`${most}1`)).not.toBe(getWorkflowLabel(`${most}2`));
});

it("never gives a recreated Workflow the old one's Jobs", () => {
  expect(buildJobName(buildRunRef('review', 'first'), 1)).not.toBe(buildJobName(buildRunRef('review', 'second'), 1));
});
