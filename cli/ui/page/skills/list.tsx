import type { VNode } from 'preact';
import type { SkillList, SkillRow } from '../../api.ts';
import { api } from '../client.ts';
import { count, matches, number } from '../format.ts';
import { useGet } from '../load.ts';
import { Filter, Search, usePage } from '../parts/controls.tsx';
import { Empty, Loaded, Problems } from '../parts/states.tsx';
import { href, useTitle } from '../route.ts';
import type { Query } from '../route.ts';
import { RouterBox } from './router.tsx';
import { Traits } from './traits.tsx';

export function SkillsPage({ query }: { query: Query }): VNode {
  const loading = useGet<SkillList>(api`/skills`);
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
            <Skills list={list} query={query} />
            <div>
              <RouterBox />
              <Layers list={list} />
            </div>
          </div>
        )}
      </Loaded>
    </>
  );
}

function Skills({ list: { skills, problems }, query: { q = '', layer } }: { list: SkillList; query: Query }): VNode {
  const wanted = skills.filter(
    (skill) =>
      (!layer || skill.layer === layer) &&
      matches(q, skill.id, skill.description, ...skill.keywords, ...skill.allowedTools),
  );
  const [shown, pager] = usePage(wanted);
  return (
    <div>
      {problems.length > 0 && (
        <details class="notice" data-health="Concern" open={problems.length < 4}>
          <summary>{count(problems.length, 'finding')} outside these skills</summary>
          <Problems problems={problems} />
        </details>
      )}
      {wanted.length > 0 ? (
        <div class="card">
          <ul class="skills" aria-label="Skills">
            {shown.map((skill) => (
              <Row key={skill.id} skill={skill} />
            ))}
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

function Layers({ list: { layers, folder } }: { list: SkillList }): VNode {
  return (
    <section class="card padded" aria-label="Layers">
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
