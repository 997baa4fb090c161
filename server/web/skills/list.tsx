import type { VNode } from 'preact';
import type { RoutedSkill } from '../../../core/routing/router.ts';
import { formatCount } from '../../../core/text.ts';
import type { RoutingResponse, SkillList, SkillRow } from '../../api/responses.ts';
import { FilterSelect, MeterBar, SearchInput, usePagination } from '../components/controls.tsx';
import { formatNumber, matchesSearch, toSentenceCase } from '../components/format.ts';
import { Badge, DiagnosticList, EmptyState, ErrorAlert, LoadBoundary } from '../components/status.tsx';
import { apiPath, callApi, useGet, useLoad } from '../state/api.ts';
import { buildHref, replaceQuery, useTitle, type RouteQuery } from '../state/route.ts';

type NotLoaded = SkillList['notLoaded'][number];

export function SkillsPage({ query }: { query: RouteQuery }): VNode {
  const loading = useGet<SkillList>(apiPath`/skills`);
  const { layers = [], folder } = loading.value ?? {};
  useTitle('Skills');
  return (
    <>
      <div class="heading">
        <h1>Skills</h1>
        <SearchInput label="Search skills" />
        <FilterSelect field="layer" label="Layer" all="Every layer" options={layers.map(({ name }) => name)} />
        {folder !== undefined && (
          <a class="button solid" href={buildHref(['new-skill'])}>
            New skill
          </a>
        )}
      </div>
      <LoadBoundary from={loading}>
        {(list) => (
          <div class="with-side">
            <RouterBox query={query} />
            <Skills list={list} query={query} />
            <Layers list={list} />
          </div>
        )}
      </LoadBoundary>
    </>
  );
}

function Skills({ list, query: { q = '', layer } }: { list: SkillList; query: RouteQuery }): VNode {
  const { skills, problems } = list;
  const notLoaded = list.notLoaded.filter((it) => (!layer || it.layer === layer) && matchesSearch(q, it.id, it.source));
  const wanted = skills
    .filter((skill) => !layer || skill.layer === layer)
    .filter((skill) => matchesSearch(q, skill.id, skill.description, ...skill.keywords, ...skill.allowedTools));
  const [shown, pager] = usePagination<SkillRow | NotLoaded>([...notLoaded, ...wanted]);
  return (
    <div class="listing">
      {problems.length > 0 && (
        <details class="notice" data-health="Concern" open={problems.length < 4}>
          <summary>{formatCount(problems.length, 'finding')} outside these skills</summary>
          <DiagnosticList problems={problems} />
        </details>
      )}
      {shown.length > 0 ? (
        <div class="card">
          <ul class="skills" aria-label="Skills">
            {shown.map((skill) => ('tokens' in skill ? <Row key={skill.id} {...skill} /> : <BrokenRow {...skill} />))}
          </ul>
          {pager}
        </div>
      ) : skills.length > 0 ? (
        <EmptyState title="No skill matches">Change the search or the layer.</EmptyState>
      ) : (
        <EmptyState title="No skills">A skill is a folder with a SKILL.md, or a YAML entry.</EmptyState>
      )}
    </div>
  );
}

function Row(skill: SkillRow): VNode {
  return (
    <li>
      <h2>
        <a href={buildHref(['skills', skill.id])}>{skill.id}</a>
      </h2>
      <small class="figure" title="Estimated tokens of its body">
        {formatNumber(skill.tokens.body)} tokens
      </small>
      <p>{skill.description}</p>
      <SkillChips skill={skill} />
    </li>
  );
}

function BrokenRow({ id, layer, source }: NotLoaded): VNode {
  return (
    <li>
      <h2>
        <a href={buildHref(['skills', id])}>{id}</a>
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
              {formatCount(skills, 'skill')}, {editable ? 'editable' : 'read-only'}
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

/** A skill's layer, requirements, diagnostics and `allowed-tools`. */
export function SkillChips({ skill }: { skill: SkillRow }): VNode {
  const { layer, overrides, gates, lacks, problems, allowedTools, modelInvocable } = skill;
  const errors = problems.filter(({ severity }) => severity === 'error').length;
  return (
    <div class="chips">
      <span class="chip" title="Its layer">
        {layer}
      </span>
      {overrides.length > 0 && <span class="chip overrides">Overrides {overrides.join(', ')}</span>}
      {gates.map((gate) =>
        lacks.includes(gate) ? (
          <Badge health="Blocked" label={`Gated off: lacks ${gate}`} />
        ) : (
          <span class="chip">Needs {gate}</span>
        ),
      )}
      {!modelInvocable && (
        <span class="chip" title="disable-model-invocation">
          Only when named
        </span>
      )}
      {errors > 0 && <Badge health="Failed" label={formatCount(errors, 'error')} />}
      {problems.length > errors && <Badge health="Concern" label={formatCount(problems.length - errors, 'warning')} />}
      {allowedTools.map((tool) => (
        <code class="chip tool" title="allowed-tools">
          {tool}
        </code>
      ))}
    </div>
  );
}

/** The URL holds the routed `task`, and any other text in the field as `typed`, so that Back restores both. */
function RouterBox({ query: { task = '', typed, page } }: { query: RouteQuery }): VNode {
  const { value, error, reload } = useLoad(`route ${task}`, async () =>
    task ? (await callApi<RoutingResponse>('POST', apiPath`/route`, { task })).skills : undefined,
  );
  const [shown, pager] = usePagination(value ?? [], 8, 'routerPage');
  const submit = (event: Event): void => {
    event.preventDefault();
    replaceQuery({ task: (typed ?? task).trim(), typed: '', routerPage: '', page });
    reload();
  };
  return (
    <section class="card padded router" aria-label="Router">
      <h2>Try the router</h2>
      <p class="aside">
        What would <code>skills: auto</code> choose? No model is called.
      </p>
      <form class="filters" onSubmit={submit}>
        <input
          aria-label="Task"
          placeholder="Describe a task"
          required
          autocomplete="off"
          value={typed ?? task}
          onInput={({ currentTarget: { value: text } }) => replaceQuery({ typed: text, task: text && task, page })}
        />
        <button aria-busy={task !== '' && !value && !error}>Route</button>
      </form>
      <ErrorAlert error={error} />
      <div role="status">
        {value?.length === 0 && <p>No skill fits this task.</p>}
        {value?.some(({ leftOut }) => leftOut) && !value.some(({ chosen }) => chosen) && (
          <p>The step would run with no skill.</p>
        )}
        <ul class="shares">
          {shown.map((skill) => (
            <RankedSkill {...skill} best={value?.[0]?.score ?? 0} />
          ))}
        </ul>
      </div>
      {pager}
    </section>
  );
}

function RankedSkill({ id, score, why, chosen, leftOut, needs, best }: RoutedSkill & { best: number }): VNode {
  return (
    <li>
      <span>
        <a href={buildHref(['skills', id])}>{id}</a> {leftOut && <Badge health="Blocked" label="Left out" />}
        {chosen && <Badge health={needs ? 'Concern' : 'Complete'} label={needs ? 'If not gated off' : 'Chosen'} />}
      </span>
      <MeterBar part={score} whole={best} />
      <span class="figure">{score.toFixed(1)}</span>
      <small>
        {leftOut && `A run leaves it out: ${leftOut}. `}
        {needs && `A run uses it only if its workers have ${needs.join(' and ')}. `}
        {leftOut || needs ? toSentenceCase(why) : why}
      </small>
    </li>
  );
}
