import type { Catalog } from '../../core/catalog/catalog.ts';
import type { Definition } from '../../core/workflow/definition.ts';
import { softened } from './catalogs.ts';
import type { Seen } from './catalogs.ts';
import { skipped } from './finding.ts';
import type { Examination } from './finding.ts';
import { judgeModel } from './models.ts';
import type { Workers } from './models.ts';
import { probe } from './probe.ts';
import { judgeGates, judgeWorkflow } from './workflow.ts';
import type { Needs } from './workflow.ts';

/** What the user named to be checked. */
export interface Subject {
  /** The file's or, for `--model` alone, one that stands for any workflow. */
  definition?: Definition;
  hasFile: boolean;
  /** Each `--catalog`, by its path. */
  folders: ReadonlyMap<string, Catalog>;
  /** What a run on this machine would have. */
  localCatalog: Catalog;
  probe: boolean;
}

/** Where a run would be. */
export interface Setting {
  /** Absent where no run could start on it. */
  seen?: Seen;
  catalogName?: string;
  workers: Workers;
}

/** Checks the workflow and its agents. No agent is checked that the user did not name by a file or by `--model`. */
export async function examineWorkflow(
  exam: Examination,
  subject: Subject,
  setting: Setting,
): Promise<Needs | undefined> {
  const { definition, hasFile } = subject;
  const { seen, catalogName, workers } = setting;
  if (!definition) {
    exam.add('model', [skipped('No model is named.', 'Give a workflow file, or --model TYPE/NAME.')]);
    return undefined;
  }
  const { verdicts, learnt: needs } = seen ? judgeWorkflow(definition, seen.catalog, catalogName) : { verdicts: [] };
  if (hasFile || !needs) exam.add('workflow', seen?.isAll ? verdicts : verdicts.map(softened));
  if (!needs) {
    const mend =
      seen?.isAll === false
        ? 'What it lacks may be in a layer that you may not read. Give that as --catalog DIR.'
        : 'Mend what is above, and run this again.';
    exam.add('model', [skipped("The workflow's agents are not known.", mend)]);
    return undefined;
  }
  if (workers.env) exam.add('workflow', judgeGates(needs, workers.env));
  for (const agent of needs.agents) {
    const { verdicts: found, learnt: endpoint } = judgeModel(agent, workers);
    exam.add('model', found);
    if (endpoint && subject.probe) await exam.check('model', (signal) => probe(endpoint, signal));
  }
  return needs;
}
