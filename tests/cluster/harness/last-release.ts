import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { repository } from '../../support/paths.ts';

/** The image of the last release, which `tests/cluster/run` builds. */
export const releasedImage = process.env.SKILLWAVE_TEST_RELEASED_IMAGE;

/** Writes the last release's chart under `folder`, and returns its path. */
export function extractReleasedChart(folder: string) {
  const commit = process.env.SKILLWAVE_TEST_RELEASED_COMMIT!;
  const archive = execFileSync('git', ['archive', commit, 'charts'], { cwd: repository, maxBuffer: Infinity });
  execFileSync('tar', ['-x', '-C', folder], { input: archive });
  return join(folder, 'charts/skillwave');
}
