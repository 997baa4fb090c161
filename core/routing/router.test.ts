import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { repository, sample, samples } from '../../tests/support/paths.ts';
import { loadTestCatalog, skillEntryFile, skillMdFile } from '../../tests/support/skills.ts';
import { loadCatalogFolder } from '../catalog/load/folder.ts';
import { openCatalogSnapshot } from '../catalog/pack/read.ts';
import { takeCatalogSnapshot } from '../catalog/pack/write.ts';
import { listRequiredParts } from '../catalog/pin.ts';
import { createSkillRouter, type SkillMatch } from './router.ts';

const ids = (matches: SkillMatch[]) => matches.map(({ id }) => id);

const team = [
  skillMdFile('cluster', 'Deploys services to Kubernetes, with a health check for each.'),
  skillMdFile('queries', 'Optimizes slow SQL queries.', '## When to use\n- Deadlocks in a transaction'),
  skillMdFile('styling', 'Colors and fonts for web pages, in the ConfigMap of the theme.'),
  skillMdFile('native', 'Writes C++ and C# libraries.'),
  skillMdFile('ledger', 'Keeps the books.', 'Reconcile invoices daily. '.repeat(5)),
];
const route = (task: string, ...more: Record<string, string>[]) =>
  createSkillRouter(loadTestCatalog(...team, ...more)).route(task);

describe('the words that users type', () => {
  it.each([
    ['an inflection', 'optimising a query', 'queries'],
    ['an abbreviation', 'k8s', 'cluster'],
    ['a synonym', 'pick a typeface', 'styling'],
    ['a tool of the field', 'mysql is sluggish', 'queries'],
    ['a British spelling', 'colours', 'styling'],
    ['swapped letters', 'kuberentes', 'cluster'],
    ['a lost letter', 'kuberntes', 'cluster'],
    ['two words as one', 'add a healthcheck', 'cluster'],
    ['one word as two', 'config map', 'styling'],
    ['a name with punctuation', 'C++', 'native'],
    ['full-width letters', 'ＳＱＬ', 'queries'],
    ['a word of "When to use"', 'deadlock', 'queries'],
    ['words that a body dwells on', 'reconcile invoices', 'ledger'],
  ])('understands %s', (_, task, id) => {
    expect(route(task)[0]?.id).toBe(id);
  });

  it.each([
    ['请帮我优化数据库的查询速度', 'zh'],
    ['このログイン画面のデザインを直してください', 'ja'],
    ['서버에 배포를 자동화해줘', 'ko'],
    ['ช่วยแปลเอกสารนี้หน่อย', 'th'],
    ['明天北京的天气怎么样', undefined],
  ])('routes %s, which has no spaces or has attached particles', (task, id) => {
    const skills = [
      skillMdFile('zh', '数据库查询优化和索引设计'),
      skillMdFile('ja', '画面のデザインとレイアウトを作成する'),
      skillMdFile('ko', '서버 배포 자동화'),
      skillMdFile('th', 'แปลเอกสารเป็นภาษาอังกฤษ'),
    ];
    expect(route(task, ...skills)[0]?.id).toBe(id);
  });

  it('says which words it found, how it read them, and where', () => {
    expect(route('deploy to k8s')[0]?.why).toBe('"deploy", "k8s" (as kubernetes) in its description');
  });

  it('accepts any text, and ids such as constructor', () => {
    const router = createSkillRouter(
      loadTestCatalog(...team, skillMdFile('constructor', 'Explains __proto__ and toString.')),
    );
    expect(ids(router.route('constructor'))).toEqual(['constructor']);
    fc.assert(
      fc.property(fc.string({ unit: 'binary' }), (task) =>
        router.route(task).every(({ score, why }) => score > 0 && why),
      ),
    );
  });
});

describe('where nothing fits', () => {
  it.each(['', 'do it', 'Bake banana bread', 'Please build a new thing', 'Does the vet check the teeth of a pony?'])(
    'gives nothing for "%s"',
    (task) => expect(route(task)).toEqual([]),
  );

  it('does not treat a passing mention in a body as its subject', () => {
    expect(route('zeppelin', skillMdFile('travel', 'Books trips.', 'Never by zeppelin.'))).toEqual([]);
  });

  it("distinguishes tasks that fit the three shipped skills from those that don't", () => {
    const router = createSkillRouter(loadCatalogFolder(`${repository}/config`));
    expect(ids(router.choose('cut a patch release'))).toEqual(['release_process']);
    expect(router.route('write a haiku about the sea')).toEqual([]);
  });

  it('finds a lone skill by its id', () => {
    const router = createSkillRouter(loadTestCatalog(skillMdFile('release-process', 'How we ship.')));
    expect(ids(router.route('cut a patch release'))).toEqual(['release-process']);
  });

  it('returns nothing for an empty list of skills', () => {
    const router = createSkillRouter(loadTestCatalog(...team), []);
    expect([router.route('sql'), router.shortlist('sql', 5)]).toEqual([[], []]);
  });
});

describe("an author's own words", () => {
  const long = 'Before the auditors from Lisbon arrive on Monday with their luggage, rotate the';

  it('lets a keyword fit a task of any length', () => {
    const keys = skillEntryFile('keys', { description: 'Key care.', user_goal_keywords: ['signing key', 'tag v'] });
    expect(route(`${long} signing keys`, keys)[0]?.why).toMatch(/^the task holds its keyword "signing key"/);
    expect(route(`${long} tag v1.2`, keys)[0]?.id).toBe('keys');
    expect(route(`${long} tag`, keys)).toEqual([]);
  });

  it.each([
    ['a heading', 'Builds forms.', '### When NOT to use\n- Native apps → use the web agent\n### Steps\nGo.'],
    ['a label', 'Builds forms.', '**Do not use for:**\n- Native apps'],
    ['its description', 'Builds forms. Do not use for native apps.', ''],
  ])('counts what %s rules out against a skill', (_, description, body) => {
    const router = createSkillRouter(
      loadTestCatalog(skillMdFile('aa', description, body), skillMdFile('bb', 'Builds forms.')),
    );
    const [first, second] = router.route('native forms');
    expect([first?.id, second?.id]).toEqual(['bb', 'aa']);
    expect(second?.why).toContain('it says it is not for "native"');
    expect(router.route('native apps')).toEqual([]);
    expect(router.route('web forms')[0]?.why).not.toContain('not for');
  });

  const table = {
    'agent_skills/_shared/core/skill-routing.md': [
      '| Domain | Skill |',
      '|---|---|',
      '| payroll, VAT return | **ledger** |',
      '| gardening | ask cluster, then ledger |',
      '| sailing | no-such-skill |',
    ].join('\n'),
  };

  it("uses the parsable rows of its library's routing table", () => {
    expect(route('VAT return', table)).toMatchObject([{ id: 'ledger', why: expect.stringContaining('routing table') }]);
    expect([route('VAT return'), route('gardening', table), route('sailing', table)]).toEqual([[], [], []]);
  });

  it('routes the same way in a pod that mounts only the bodies', () => {
    const catalog = loadTestCatalog(...team, table);
    const { pin, parts } = takeCatalogSnapshot(catalog, 'all');
    const mounted = listRequiredParts(pin, 'bodies');
    const inPod = openCatalogSnapshot(pin.digest, (name) => (mounted.includes(name) ? parts.get(name) : undefined));
    expect(createSkillRouter(inPod).route('payroll in SQL')).toEqual(
      createSkillRouter(catalog).route('payroll in SQL'),
    );
  });

  it('never offers a skill that a model may not choose, or that lacks its files', () => {
    const router = createSkillRouter(
      loadTestCatalog(
        skillMdFile('manual', 'Deploys.', '', { 'disable-model-invocation': true }),
        skillEntryFile('lacking', { description: 'Deploys.', required_files: ['absent.md'] }),
        skillEntryFile('gated', { description: 'Deploys.', required_env: ['TOKEN'] }),
      ),
    );
    expect([ids(router.route('deploy')), router.shortlist('deploy', 9)]).toEqual([['gated'], ['gated']]);
  });
});

describe('choosing and shortlisting', () => {
  it('chooses one skill for each part of a task, and not two for one', () => {
    const router = createSkillRouter(loadTestCatalog(...team, skillMdFile('tuning', 'Optimizes slow SQL.')));
    expect(ids(router.route('slow SQL queries'))).toEqual(['queries', 'tuning']);
    expect(ids(router.choose('slow SQL queries'))).toEqual(['queries']);
    expect(ids(router.choose('web fonts, and deploy to Kubernetes')).sort()).toEqual(['cluster', 'styling']);
  });

  it('fills a shortlist even where nothing fits, with the likeliest first', () => {
    const router = createSkillRouter(loadTestCatalog(...team));
    expect(router.shortlist('fonts', 2)).toEqual(['styling', 'cluster']);
    expect(router.shortlist('banana bread', 9)).toHaveLength(team.length);
  });
});

it.skipIf(!samples)('sends a login form with Tailwind to oma-frontend', { tags: ['optional'] }, () => {
  const router = createSkillRouter(loadCatalogFolder(sample('oh-my-agent')));
  expect(ids(router.choose('Build a login form with Tailwind CSS'))).toEqual(['oma-frontend']);
});
