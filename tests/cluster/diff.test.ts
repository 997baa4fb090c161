import { catalogMap, skillEntry, workflow } from './harness/namespace.ts';
import { person } from './harness/person.ts';
import { it, onEcho } from './harness/test.ts';

it("diff shows a skill's edit between two runs, as far as the user's rights go", async ({
  space,
  cli,
  folder,
  expect,
}) => {
  const steps = [{ id: 'draft', skills: ['house'], description: 'Draft it.' }];
  for (const name of ['first', 'second']) {
    await space.apply(
      catalogMap('ours', { 'ours.yaml': skillEntry('house', `The ${name} way.`) }),
      workflow(name, { ...onEcho, steps }),
    );
    expect(await cli(['get', name, '--watch'])).toMatchObject({ status: 0 });
  }
  const args = ['diff', 'first', 'second', '--check', '--full'];
  const whole = await cli(args);
  expect(whole).toMatchObject({ status: 0, stderr: '' });
  expect(whole.stdout).toContain('house (body)\n 1 - The first way.\n 1 + The second way.');

  const [reader, viewer] = await Promise.all([
    person({ space, folder }, 'reader', ['skillwave-outputs']),
    person({ space, folder }, 'viewer', ['skillwave-view']),
  ]);
  const limited = await reader.cli(args);
  expect(limited).toMatchObject({ status: 0, stderr: expect.stringMatching(/catalog can't be read.*configmaps/) });
  expect(limited.stdout).toMatch(/Skill house changed[^]*User message[^]*\+ The second way\./);
  expect(limited.stdout).not.toContain('(body)');
  expect(await viewer.cli(args)).toMatchObject({ status: 1, stderr: expect.stringContaining('skillwave-outputs') });
});
