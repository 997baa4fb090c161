import type { SeenRequest } from './model-server.ts';

const skill = (name: string, body: string) => `---\nname: ${name}\ndescription: The skill ${name}.\n---\n${body}\n`;

/** A library in which the body of the skill `tone` is `edition`. */
export const library = (edition: string) => ({
  'tone/SKILL.md': skill('tone', edition),
  'facts/SKILL.md': skill('facts', 'Check facts.'),
});

/** Four chains of five steps. `a2` and `c4` have the skill `tone`, and the others `facts`. */
export const twentySteps = [...'abcd'].flatMap((chain) =>
  [1, 2, 3, 4, 5].map((place) => ({
    id: chain + place,
    dependsOn: place > 1 ? [chain + (place - 1)] : [],
    description: `Do TASK_${chain}${place}.`,
    skills: [['a2', 'c4'].includes(chain + place) ? 'tone' : 'facts'],
  })),
);

export const getStepId = ({ prompt }: SeenRequest) => /TASK_(\w+)/.exec(prompt)![1]!;

/** Only `a2` and `a3` pass on the edition that they were shown. */
export const twentyReplies = (request: SeenRequest) =>
  `${getStepId(request)} ${['a2', 'a3'].includes(getStepId(request)) ? /EDITION_\d/.exec(request.prompt)![0] : 'is done'}`;

/** The steps that an edit to `tone` affects. */
export const affectedSteps = ['a2', 'a3', 'a4', 'c4'];
