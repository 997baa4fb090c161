import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, it } from 'vitest';
import { repository } from '../support/paths.ts';
import { hasPty, onTerminal } from '../support/pty.ts';
import { scratch } from '../support/scratch.ts';

/** Each loads the script as its comment says. */
const shells = {
  bash: { start: ['bash', '--norc', '--noprofile'], load: 'source <(skillwave completion bash)' },
  zsh: {
    start: ['zsh', '-f'],
    load: 'bindkey -e; autoload compinit; compinit -uD; source <(skillwave completion zsh)',
  },
  fish: { start: ['fish', '--no-config', '--private'], load: 'skillwave completion fish | source' },
};

/** What is typed, and the expected last word after a Tab. */
const lines = [
  ['vali', 'validate'],
  ['run --input "a=$(touch ran)" --allow-s', '--allow-shell'],
  ['list --output=j', '--output=json'],
  ['run my', 'my flow.yaml'],
  ['run --catalog ski', 'skills/'],
  ['run --catalog=ski', '--catalog=skills/'],
  ['logs --local finished le', 'lead'],
  ['list --context arn:aws:e', 'arn:aws:eks/prod'],
] as const;

const kubeconfig = { contexts: [{ name: 'arn:aws:eks/prod', context: { cluster: 'none', user: 'none' } }] };

for (const [name, { start, load }] of Object.entries(shells)) {
  const isAtHand = hasPty && spawnSync(name, ['--version']).status === 0;

  it.skipIf(!isAtHand)(`completes at a Tab in ${name}, and runs nothing of the line`, async () => {
    const cwd = scratch({
      'my flow.yaml': '',
      'skills/a': '',
      'skip.yaml': '',
      kubeconfig: JSON.stringify(kubeconfig),
    });
    mkdirSync(join(cwd, 'bin'));
    symlinkSync(join(repository, 'dist/skillwave.js'), join(cwd, 'bin/skillwave'));
    const env = {
      PATH: [join(cwd, 'bin'), process.env.PATH].join(delimiter),
      HOME: cwd,
      KUBECONFIG: join(cwd, 'kubeconfig'),
      SKILLWAVE_HOME: join(repository, 'tests/fixtures/stored/0.1.0'),
    };
    const shell = onTerminal(start, { cwd, env });
    shell.type(`${load}; printf 'is%s\\n' loaded\r`);
    await shell.shows(/^isloaded/m);
    for (const [index, [typed, completed]] of lines.entries()) {
      // Ctrl-U drops the line that would run a command. Ctrl-A goes to the start of another, to have its words printed.
      if (typed.includes('$(')) {
        shell.type(`skillwave ${typed}\t`);
        await shell.shows(new RegExp(completed));
        shell.type('\u0015');
        continue;
      }
      shell.type(`skillwave ${typed}\t\u0001printf '${index}<%s>\\n' \r`);
      await shell.shows(new RegExp(`^${index}<${completed.replace(/\/$/, '/?')}>`, 'm'));
    }
    expect(existsSync(join(cwd, 'ran'))).toBe(false);
  });
}
