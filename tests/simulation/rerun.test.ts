import { expect, it } from 'vitest';
import { sha256Hex } from '../../core/digest.ts';
import type { Run } from '../../core/run/run.ts';
import { createRerunHarness } from '../support/reruns.ts';
import type { Work } from '../support/reruns.ts';
import { smallCatalog } from '../support/workflow.ts';
import { Random } from './random.ts';
import { listSeeds } from './seeds.ts';

const seeds = listSeeds(12);

const SKILLS = ['north', 'south', 'east'];
const PARTS = ['body', 'description', 'execution-protocol', 'error-playbook', 'examples'];

/** A deterministic model with so few possible outputs that a changed prompt often gives the same one. */
const work: Work = ({ prompt }) => {
  const [first = 0, second = 0] = Buffer.from(sha256Hex(prompt), 'hex');
  return { output: JSON.stringify([first % 2, 2 + (second % 2)]) };
};

/** Builds a catalog in which `isEdited` decides, for each part of each skill, whether its text is changed. */
function buildCatalog(isEdited: () => boolean) {
  const files = SKILLS.flatMap((name) => {
    const [body, description, ...resources] = PARTS.map(
      (part) => `The ${part} of ${name}${isEdited() ? ', edited' : ''}.`,
    );
    return [
      [`agent_skills/${name}/SKILL.md`, `---\nname: ${name}\ndescription: ${description}\n---\n${body}`],
      ...resources.map((text, index) => [`agent_skills/${name}/resources/${PARTS[index + 2]}.md`, text]),
    ];
  });
  return smallCatalog(Object.fromEntries(files));
}

function generateSpec(random: Random) {
  const steps: { id: string; forEach?: string }[] = [];
  for (let left = random.between(2, 9); left > 0; left--) {
    const before = steps.filter(() => random.chance(0.35));
    const read = random.pick(before.filter(({ forEach }) => !forEach))?.id;
    const pickSkills = () => SKILLS.filter(() => random.chance(0.2));
    const step = {
      id: `s${steps.length}`,
      dependsOn: before.map(({ id }) => id),
      description: `Do part ${steps.length}${random.chance(0.2) ? ' on {topic}' : ''}.`,
      complexity: random.pick(['simple', 'medium']),
      skills: pickSkills(),
      skillsOnDemand: pickSkills(),
      ...(read && random.chance(0.2) && { when: `steps.${read}.phase == "Succeeded" && steps.${read}.output[0] == 1` }),
      ...(read && random.chance(0.3) && { forEach: `steps.${read}.phase == "Succeeded" ? steps.${read}.output : []` }),
    };
    steps.push(step);
  }
  const defaults = { agent: 'echo', outputSchema: { type: 'array' } };
  return { inputs: { topic: 'cats' }, defaults, steps, pods: random.pick(['Shared', 'PerStep']) };
}

const getResults = ({ steps }: Run) =>
  Object.fromEntries([...steps].map(([id, { phase, output }]) => [id, { phase, output }]));

it(
  'gives the results of a fresh run, sends only the new prompts, and matches its forecast, despite crashes',
  async () => {
    const seen = new Set<string>();
    for (const seed of seeds) {
      const random = new Random(seed);
      const { run, draft } = createRerunHarness(work);
      const spec = generateSpec(random);
      const [old, edited] = [buildCatalog(() => false), buildCatalog(() => random.chance(0.15))];
      const inputs = { topic: random.pick(['cats', 'cats', 'dogs']) };
      const past = await run(spec, old);
      const fresh = await run({ ...spec, inputs }, edited);
      const drafted = await draft({ rerun: { of: past.name }, inputs }, edited);
      const forecast = await drafted.predict();
      const rerun = await drafted.start({ crashes: () => random.chance(0.1) });

      const replay = `Replay with SKILLWAVE_SEED=${seed}`;
      const sent = new Set(past.prompts.values());
      expect(getResults(rerun.run), replay).toEqual(getResults(fresh.run));
      expect(rerun.worked, replay).toEqual(fresh.worked.filter((id) => !sent.has(fresh.prompts.get(id)!)));
      for (const { step, outlook } of forecast.steps) {
        const { id } = step.spec;
        const { phase } = rerun.run.steps.get(id)!;
        const ran = rerun.worked.some((each) => each === id || each.startsWith(`${id}:`));
        const outcome = phase === 'Skipped' ? 'Skip' : ran ? 'Run' : 'Reuse';
        // The forecast assumes that a fan whose list is not known yet keeps its items, but it may get none.
        const isEmpty = rerun.run.steps.get(id)!.fan?.items.length === 0;
        expect([outcome, 'Maybe', isEmpty && 'Run'], `${replay}: ${id}`).toContain(outlook);
        seen.add(`${outlook} ${outcome}`);
      }
    }
    const all = ['Maybe Reuse', 'Maybe Run', 'Maybe Skip', 'Reuse Reuse', 'Run Run', 'Skip Skip'];
    expect(seeds.length < 25 ? [] : all.filter((pair) => !seen.has(pair))).toEqual([]);
  },
  60_000 + seeds.length * 1000,
);
