import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { KiB, limits, MiB } from '../../core/limits.ts';
import { catchFailure, KEY } from '../../tests/support/model.ts';
import { skillMd } from '../../tests/support/prompt.ts';
import { scratch } from '../../tests/support/scratch.ts';
import { getLogText, stepInPod, type StepOptions } from '../../tests/support/step.ts';
import { executeStep } from './execute.ts';

const workspace = { ancestors: [] };

async function runStep(options: StepOptions) {
  const attempt = (await stepInPod(options)).attemptOf();
  return { attempt, result: executeStep(attempt) };
}

describe('a run step', () => {
  it('outputs its standard output exactly, logs its standard error, and keeps its changes', async () => {
    const { attempt, result } = await runStep({
      script: String.raw`printf 'é\r\n'; echo note >&2; echo x > a`,
      workspace,
    });
    expect(await result).toEqual({ output: 'é\r\n', changes: expect.stringContaining('+x') });
    expect(getLogText(attempt)).toBe('note\n');
  });

  it('runs under the interpreter that its first line names', async () => {
    const { result } = await runStep({ script: '#!/usr/bin/awk -f\nBEGIN { print 6 * 7 }' });
    expect((await result).output).toBe('42\n');
  });

  it('reads its inputs and dependencies as data', async () => {
    const inputs = { 'my-topic': '$(echo no) "{x}"', big: 'x'.repeat(200 * KiB) };
    const script = 'printf "%s\\n" "$INPUT_MY_TOPIC {my-topic} ${INPUT_BIG-unset}"; cat "$SKILLWAVE_CONTEXT"';
    const { attempt, result } = await runStep({ script, inputs, dependencies: [{ id: 'constructor', output: 'A' }] });
    const [line, context] = (await result).output.split('\n');
    expect(line).toBe('$(echo no) "{x}" {my-topic} unset');
    expect(context).toBe(JSON.stringify({ inputs, steps: { constructor: { output: 'A', phase: 'Succeeded' } } }));
    expect(attempt.warnings).toEqual([expect.stringContaining('"big" is not in $INPUT_BIG')]);
  });

  it.each([0, limits.outputBytes])('outputs all of %i bytes', async (bytes) => {
    const { result } = await runStep({ script: `yes é | tr -d '\\n' | head -c ${bytes}` });
    expect((await result).output === 'é'.repeat(bytes / 2)).toBe(true);
  });

  it.each([
    [{ script: 'yes' }, 'OutputTooLarge', false, 'limit of 8 MiB'],
    [{ script: String.raw`printf '\377'` }, 'OutputNotText', false, 'not UTF-8'],
    [{ script: 'echo out; echo why >&2; exit 4' }, 'ScriptFailed', true, 'exited with status 4.\nwhy\nout'],
    [{ script: 'echo "$A" >&2; false', secrets: { 's/A': 'a-long-password' } }, 'ScriptFailed', true, '1.\n[masked]'],
    [{ script: '#!/no/such/shell\ntrue' }, 'ScriptFailed', true, '/no/such/shell'],
    [{ script: 'echo a', work: { verify: 'grep b' } }, 'VerifyFailed', true, 'status 1'],
    [{ script: 'echo See {}', work: { outputSchema: { type: 'object' } } }, 'OutputInvalid', true, 'not JSON'],
    [{ script: 'touch a', scope: [], workspace }, 'OutOfScope', false, 'read-only'],
    [{ script: 'true', secrets: { 's/A': `${KEY}\n` }, env: { HF_TOKEN: KEY } }, 'SecretRefused', false, 'HF_TOKEN'],
  ])('fails: %j', async (options, reason, retryable, part) => {
    const { result } = await runStep(options);
    expect(await catchFailure(result)).toMatchObject({ reason, retryable, message: expect.stringContaining(part) });
  });

  it.each([
    ['changes a file', 'mkdir -p a/b; for n in 1 2 3 4 5 6 7 8 9 10; do sleep 0.1; echo $n > a/b/c; done', true],
    ['prints', 'sleep 0.1; echo one', true],
    ['only runs', 'sleep 1', false],
  ])('counts only output and file changes as progress, for a script that %s', async (_, script, expected) => {
    const attempt = (await stepInPod({ script })).attemptOf();
    attempt.assignment.step.stallTimeoutMs = 200;
    let signs = 0;
    attempt.progress = (activity) => void (signs += Number(activity === 'script'));
    await executeStep(attempt);
    expect(signs > 1).toBe(expected);
  });

  it('limits the size of its log, with a warning', async () => {
    const { attempt, result } = await runStep({ script: `yes | head -c ${3 * MiB} >&2; echo last >&2` });
    await result;
    expect(getLogText(attempt).length).toBeLessThan(MiB + 65 * KiB);
    expect(getLogText(attempt).slice(MiB)).toMatch(/^\n\[Cut: [\d,]+ characters left out here\.\]\n[y\n]+last\n$/);
    expect(attempt.warnings).toEqual([expect.stringContaining('keeps only the first 1 MiB and the last 64 KiB')]);
  });
});

describe('a coding agent', () => {
  const coder = (command: string) => ({ writer: { type: 'command', role: 'Mender', command } as const, workspace });
  const skill = {
    skills: ['mend'],
    files: { 'mend/SKILL.md': skillMd('mend'), 'mend/resources/error-playbook.md': 'PLAYBOOK' },
  };

  it('gets the prompt on standard input, the skills on disk, and its own key', async () => {
    const { result } = await runStep({
      ...coder('cat; ls $SKILLWAVE_SKILLS/mend; test "$OPENAI_API_KEY" = its-own-key-1 && echo x > a'),
      ...skill,
      secrets: { 'coder/OPENAI_API_KEY': 'its-own-key-1', 'skillwave-env/OPENAI_API_KEY': KEY },
    });
    expect(await result).toMatchObject({
      output: expect.stringMatching(/Mender.*<mend body>.*Say hello\..*SKILL\.md/s),
      changes: expect.stringContaining('+x'),
      skills: { ids: ['mend'] },
    });
  });

  it('streams to the transcript while it runs, and starts again after a lost pod', async () => {
    const go = join(scratch(), 'go');
    const { attemptOf, after } = await stepInPod(
      coder(`echo x >> a; echo thinking >&2; [ -e ${go} ] || { touch ${go}; sleep 600; }; cat a`),
    );
    const lost = attemptOf();
    const cut = executeStep(lost);
    await expect.poll(() => existsSync(go) && getLogText(lost), { timeout: 30_000 }).toBe('thinking\n');
    expect(lost.activities).toContain('coding agent');
    lost.abort(new Error('evicted'));
    await expect(cut).rejects.toThrow('evicted');
    expect((await executeStep(after(lost))).output).toBe('x');
  });

  it('answers again, once, if a person has written a note since its answer', async () => {
    const { attemptOf, after } = await stepInPod(coder('cat; date +%N'));
    const first = attemptOf();
    await executeStep(first);
    const replies = [{ to: 'AwaitingDecision', question: 'It timed out.', note: 'Leave out the slow test.' } as const];
    const second = attemptOf({ checkpoints: first.checkpoints, replies });
    const { output } = await executeStep(second);
    expect(output).toContain('Leave out the slow test.');
    const third = after(second);
    third.assignment.replies = replies;
    expect((await executeStep(third)).output).toBe(output);
  });

  it("gets a failed check's feedback and the playbook, and keeps its files", async () => {
    const verify = 'echo "only $(wc -l < a)"; [ $(wc -l < a) = 2 ]';
    const { attemptOf, after } = await stepInPod({ ...coder('cat; echo x >> a'), ...skill, work: { verify } });
    const first = attemptOf();
    const second = after(first, await catchFailure(executeStep(first)));
    const result = await executeStep(second);
    expect(result.output).toMatch(/PLAYBOOK.*Your work failed this check.*only +1/s);
    expect(await executeStep(after(second))).toEqual(result);
  });
});
