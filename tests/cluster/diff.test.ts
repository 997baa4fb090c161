import { catalogMap, skillEntry, workflow } from './harness/namespace.ts';
import { echoSpec, it } from './harness/test.ts';
import { createUser } from './harness/user.ts';

it("diff shows a skill's edit between two runs, limited by the user's permissions", async ({
  space,
  cli,
  folder,
  expect,
}) => {
  const steps = [{ id: 'draft', skills: ['house'], description: 'Draft it.' }];
  for (const name of ['first', 'second']) {
    await space.apply(
      catalogMap('ours', { 'ours.yaml': skillEntry('house', `The ${name} way.`) }),
      workflow(name, { ...echoSpec, steps }),
    );
    expect(await cli(['get', name, '--watch'])).toMatchObject({ status: 0 });
  }
  const args = ['diff', 'first', 'second', '--check', '--full'];
  const whole = await cli(args);
  expect(whole).toMatchObject({ status: 0, stderr: '' });
  expect(whole.stdout).toContain('house (body)\n 1 - The first way.\n 1 + The second way.');

  const [reader, viewer] = await Promise.all([
    createUser({ space, folder }, 'reader', ['skillwave-outputs']),
    createUser({ space, folder }, 'viewer', ['skillwave-view']),
  ]);
  const limited = await reader.cli(args);
  expect(limited).toMatchObject({ status: 0, stderr: expect.stringMatching(/catalog can't be read.*configmaps/) });
  expect(limited.stdout).toMatch(/Skill house changed[^]*User message[^]*\+ The second way\./);
  expect(limited.stdout).not.toContain('(body)');
  expect(await viewer.cli(args)).toMatchObject({ status: 1, stderr: expect.stringContaining('skillwave-outputs') });
});
