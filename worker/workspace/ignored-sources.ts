import { posix } from 'node:path';
import type { RawPath } from '../../core/workspace/paths.ts';
import type { WorkTreeOptions } from './work-tree.ts';

/** What tools build, download or cache. Most hidden folders are of that kind too, but not `.agents`. */
const GENERATED =
  /(^|\/)(\.(?!agents\/)[^/]+|node_modules|vendor|v?env|site-packages|dist|build|out|target|bin|obj|(html)?cov(erage)?|te?mp|logs?|gen(erated)?|__\w+__|[^/]+\.egg-info)\//i;

/** The extensions of common programming languages. */
const SOURCE = /\.([cm]?[jt]sx?|vue|svelte|py|rb|php|go|rs|java|kt|scala|swift|cs|[ch](pp)?|cc|dart|exs?|lua|sh|sql)$/;

const MOST_FOLDERS = 100;

/**
 * The ignored files that a command probably wrote on purpose: they have the extension of source code or of a file that
 * travels, and are in no folder where tools put what they make. The index must hold the files as they are now.
 */
export async function findIgnoredSources({ repository, root }: WorkTreeOptions): Promise<RawPath[]> {
  const list = (...options: string[]): Promise<RawPath[]> =>
    repository.fields(['ls-files', '-z', ...options], { workTree: root });
  const ignored = ['--others', '--ignored', '--exclude-standard'];
  // A folder that is ignored whole is listed alone, so that node_modules is never walked.
  const tops = (await list(...ignored, '--directory')).filter((path) => !GENERATED.test(path));
  if (tops.length === 0) return [];
  const kinds = new Set((await list()).map((path) => posix.extname(path)).filter(Boolean));
  const folders = tops.filter((path) => path.endsWith('/')).slice(0, MOST_FOLDERS);
  const pathspecs = folders.map((path) => `:(literal)${Buffer.from(path, 'latin1').toString()}`);
  const inside = folders.length > 0 ? await list(...ignored, '--', ...pathspecs) : [];
  const isSource = (path: RawPath): boolean => SOURCE.test(path) || kinds.has(posix.extname(path));
  return [...new Set([...tops, ...inside])].filter((path) => isSource(path) && !GENERATED.test(path));
}
