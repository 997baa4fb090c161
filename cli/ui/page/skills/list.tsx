import type { VNode } from 'preact';
import type { SkillList, SkillRow } from '../../api.ts';
import type { SkillListing } from '../../skills/types.ts';
import { api } from '../client.ts';
import { count, matches, number } from '../format.ts';
import { useGet } from '../load.ts';
import { Badge } from '../parts/badge.tsx';
import { Filter, Search, usePage } from '../parts/controls.tsx';
import { Empty, Loaded, Problems } from '../parts/states.tsx';
import { href, useTitle } from '../route.ts';
import type { Query } from '../route.ts';
import { RouterBox } from './router.tsx';
import { Traits } from './traits.tsx';

type NotLoaded = SkillListing['notLoaded'][number];

export function SkillsPage({ query }: { query: Query }): VNode {
  const loading = useGet<SkillListing>(api`/skills`);
  const { layers = [], folder } = loading.value ?? {};
  useTitle('Skills');
  return (
    <>
      <div class="heading">
        <h1>Skills</h1>
        <Search label="Search skills" value={query.q} />
        <Filter
          field="layer"
          label="Layer"
          all="Every layer"
          options={layers.map(({ name }) => name)}
          value={query.layer}
        />
        {folder !== undefined && (
          <a class="button solid" href={href(['new-skill'])}>
            New skill
          </a>
        )}
      </div>
      <Loaded from={loading}>
        {(list) => (
          <div class="with-side">
            <RouterBox query={query} />
            <Skills list={list} query={query} />
            <Layers list={list} />
          </div>
        )}
      </Loaded>
    </>
  );
}

function Skills({ list, query: { q = '', layer } }: { list: SkillListing; query: Query }): VNode {
  const { skills, problems } = list;
  const notLoaded = list.notLoaded.filter((it) => (!layer || it.layer === layer) && matches(q, it.id, it.source));
  const wanted = skills.filter(
    (skill) =>
      (!layer || skill.layer === layer) &&
      matches(q, skill.id, skill.description, ...skill.keywords, ...skill.allowedTools),
  );
  const [shown, pager] = usePage<SkillRow | NotLoaded>([...notLoaded, ...wanted]);
  return (
    <div class="listing">
      {problems.length > 0 && (
        <details class="notice" data-health="Concern" open={problems.length < 4}>
          <summary>{count(problems.length, 'finding')} outside these skills</summary>
          <Problems problems={problems} />
        </details>
      )}
      {shown.length > 0 ? (
        <div class="card">
          <ul class="skills" aria-label="Skills">
            {shown.map((skill) =>
              'tokens' in skill ? <Row key={skill.id} skill={skill} /> : <NotLoadedRow {...skill} />,
            )}
          </ul>
          {pager}
        </div>
      ) : skills.length > 0 ? (
        <Empty title="No skill matches">Change the search or the layer.</Empty>
      ) : (
        <Empty title="No skills">A skill is a folder with a SKILL.md, or a YAML entry.</Empty>
      )}
    </div>
  );
}

function Row({ skill }: { skill: SkillRow }): VNode {
  return (
    <li>
      <h2>
        <a href={href(['skills', skill.id])}>{skill.id}</a>
      </h2>
      <small class="figure" title="Estimated tokens of its body">
        {number(skill.tokens.body)} tokens
      </small>
      <p>{skill.description}</p>
      <Traits skill={skill} />
    </li>
  );
}

function NotLoadedRow({ id, layer, source }: NotLoaded): VNode {
  return (
    <li>
      <h2>
        <a href={href(['skills', id])}>{id}</a>
      </h2>
      <p>No run can use it. Open it to fix {source}.</p>
      <div class="chips">
        <span class="chip">{layer}</span>
        <Badge health="Failed" label="Does not load" />
      </div>
    </li>
  );
}

function Layers({ list: { layers, folder } }: { list: SkillList }): VNode {
  return (
    <section class="card padded layer-list" aria-label="Layers">
      <h2>Layers</h2>
      <p class="aside">A skill replaces one of the same id below it.</p>
      <ol class="layers">
        {layers.toReversed().map(({ name, skills, editable }) => (
          <li>
            <b>{name}</b>
            <small>
              {count(skills, 'skill')}, {editable ? 'editable' : 'read-only'}
            </small>
          </li>
        ))}
      </ol>
      {folder === undefined && (
        <p class="aside">
          To edit skills, start <code>skillwave ui --catalog DIR</code>.
        </p>
      )}
    </section>
  );
}
