import { filesOf, readText } from '../../catalog/catalog.ts';
import type { Catalog } from '../../catalog/catalog.ts';
import { lintTree } from '../../catalog/lint/lint.ts';
import { findDefinitions } from '../../catalog/load/definitions.ts';
import type { FileTree } from '../../catalog/load/file-tree.ts';
import { loadTree } from '../../catalog/load/load.ts';
import { Shelf } from '../../catalog/load/shelf.ts';
import { walkFolder } from '../../catalog/load/walk.ts';
import { formatProblem, InputError, isError } from '../../input/problem.ts';
import type { Problem } from '../../input/problem.ts';
import { distinct } from '../../learning/scores.ts';
import type { Proposal } from '../proposals.ts';
import { Edits } from './edits.ts';
import { homesFor } from './homes.ts';
import { asMarkdown, tagsIn } from './markdown.ts';
import { writeProposal } from './write.ts';

export interface Placed extends Proposal {
  /** Relative to the catalog. Absent where it has no place for the line. */
  file?: string;
}

export interface CatalogPatch {
  /** Empty where there is nothing to change. */
  text: string;
  /** The folder that its paths start from. */
  base: string;
  /** Those that the catalog does not have yet. */
  proposals: Placed[];
  /** How many it has. */
  applied: number;
  warnings: string[];
}

/** The patch that gives a catalog folder these lines. It writes nothing. Throws an `InputError` for a bad folder. */
export function patchCatalog(dir: string, all: readonly Proposal[]): CatalogPatch {
  const tree = walkFolder(dir);
  const catalog = loadTree(tree);
  const defined = findDefinitions(tree, new Shelf(tree));
  const edits = new Edits(dir, tree);
  const warnings = catalog.problems.filter(isError).map(formatProblem);

  const place = (proposal: Proposal): Placed => {
    const faults = new Set<string>();
    for (const home of homesFor(proposal, catalog, edits)) {
      try {
        const file = writeProposal(proposal, home, defined, edits);
        for (const fault of faults) warnings.push(`${fault} The line ${proposal.id} goes to ${file} instead.`);
        return { ...proposal, file };
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        faults.add(error.message);
      }
    }
    const why = [...faults].join(' ') || lacking(proposal, dir);
    warnings.push(`the line ${proposal.id}, from run ${proposal.run}, is not in the patch: ${why} Add it by hand.`);
    return proposal;
  };
  const proposals = notIn(catalog, all).map(place);
  const text = edits.patch();
  if (text !== '') warnings.push(...newProblems(tree, catalog, edits.tree()));
  return { text, base: edits.base, proposals, applied: all.length - proposals.length, warnings };
}

/** A line is known by its tag, wherever it was moved, and without its tag by its words. */
function notIn(catalog: Catalog, proposals: readonly Proposal[]): Proposal[] {
  const textsOf = (skills: readonly string[], agents: readonly string[]): string[] => {
    const files = [
      ...filesOf(
        catalog,
        skills.flatMap((id) => catalog.skills.get(id) ?? []),
      ),
    ];
    const once = [...new Map(files.map((file) => [file.digest, file])).values()];
    const backstories = agents.flatMap((id) => catalog.agents.get(id)?.backstory ?? []);
    return [...once.map((file) => readText(catalog, file)), ...backstories];
  };
  const tags = new Set(textsOf([...catalog.skills.keys()], [...catalog.agents.keys()]).flatMap(tagsIn));
  return proposals.filter(({ id, text, subject: { attached, read, agent }, reviewer }) => {
    const endsLine = (held: string): boolean => held.split(/\r\n?|\n/).some((line) => line.endsWith(asMarkdown(text)));
    return !tags.has(id) && !textsOf([...attached, ...read], distinct([reviewer ?? agent])).some(endsLine);
  });
}

function lacking({ step, subject: { attached, read, agent }, reviewer = agent }: Proposal, dir: string): string {
  const wanted = [...attached, ...read].map((id) => `the skill "${id}"`);
  if (reviewer !== undefined) wanted.push(`the agent "${reviewer}"`);
  return wanted.length > 0 ? `${dir} lacks ${wanted.join(' and ')}.` : `step "${step}" has no skill and no agent.`;
}

/** What `catalog lint` would say after the patch, and does not say before it, sizes and lines aside. */
function newProblems(tree: FileTree, catalog: Catalog, patched: FileTree): string[] {
  const keyOf = ({ path, message }: Problem): string => `${path} ${message.replaceAll(/[\d,]+/g, '')}`;
  const known = new Set(lintTree(tree, catalog).problems.map(keyOf));
  const added = lintTree(patched, loadTree(patched)).problems.filter((problem) => !known.has(keyOf(problem)));
  return added.map((problem) => `with the patch, ${formatProblem(problem)}`);
}
