import { joinSections } from './compose.ts';
import { type PromptInput, taskOf } from './input.ts';
import { itemSection } from './item.ts';
import { notesSection } from './people.ts';
import { criteriaOf } from './terms.ts';

/** What a step was asked to do, without its skills and its dependencies: for whoever sums its work up or judges it. */
export function briefOf(input: PromptInput): string {
  const task = taskOf(input);
  const criteria = criteriaOf(task).map((criterion, at) => `${at + 1}. ${criterion}`);
  return joinSections([
    task.description,
    itemSection(input, task, []),
    notesSection(input.replies ?? []),
    criteria.length > 0 ? `## Acceptance criteria\n${criteria.join('\n')}` : '',
    task.expectedOutput && `## Expected output\n${task.expectedOutput}`,
  ]);
}
