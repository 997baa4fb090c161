import { render, type VNode } from 'preact';
import { useErrorBoundary, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { ServerInfo } from '../api/responses.ts';
import { ComparePage } from './compare/compare.tsx';
import { toSentenceCase } from './components/format.ts';
import { EmptyState } from './components/status.tsx';
import { RunsPage } from './runs/list.tsx';
import { RunPage } from './runs/run.tsx';
import { SkillsPage } from './skills/list.tsx';
import { NewSkillPage } from './skills/new.tsx';
import { SkillPage } from './skills/skill.tsx';
import { apiPath, useGet } from './state/api.ts';
import { buildHref, useRoute, useScrollRestoration, type HashRoute } from './state/route.ts';

const SECTIONS = ['runs', 'compare', 'skills'];

function App(): VNode {
  const route = useRoute();
  const about = useGet<ServerInfo>(apiPath``).value;
  const main = useRef<HTMLElement>(null);
  const page = route.path.join('/');
  const section = route.path[0] === 'new-skill' ? 'skills' : (route.path[0] ?? 'runs');

  useScrollRestoration(page);
  useLayoutEffect(() => main.current?.focus({ preventScroll: true }), [page]);
  return (
    <>
      <header class="top">
        <a class="brand" href={buildHref(['runs'])}>
          <svg viewBox="0 0 24 24" aria-hidden="true">
            <path d="M4 12q4-8 8 0t8 0" />
          </svg>
          Skillwave
        </a>
        <nav aria-label="Sections">
          {SECTIONS.map((name) => (
            <a href={buildHref([name])} aria-current={section === name && 'page'}>
              {toSentenceCase(name)}
            </a>
          ))}
        </nav>
        <span class="place">{about?.place}</span>
        <ThemeSelect />
      </header>
      <main ref={main} tabIndex={-1}>
        <Page key={page} route={route} about={about} />
      </main>
    </>
  );
}

function Page({ route: { path, query }, about }: { route: HashRoute; about?: ServerInfo }): VNode {
  const [error] = useErrorBoundary() as [unknown, unknown];
  const [section = 'runs', name] = path;
  if (error instanceof Error)
    return <EmptyState title="This view has failed">{error.message}. Reload the page.</EmptyState>;
  if (section === 'runs')
    return name ? <RunPage name={name} query={query} /> : <RunsPage query={query} about={about} />;
  if (section === 'compare') return <ComparePage query={query} />;
  if (section === 'skills') return name ? <SkillPage id={name} query={query} /> : <SkillsPage query={query} />;
  if (section === 'new-skill') return <NewSkillPage overrides={query.overrides} />;
  return <EmptyState title="There is no such page">Choose one above.</EmptyState>;
}

function focusSearch(event: KeyboardEvent): void {
  if (event.key !== '/' || (event.target as Element).closest('input, textarea, select')) return;
  event.preventDefault();
  document.querySelector<HTMLElement>('input[type=search]')?.focus();
}

function ThemeSelect(): VNode {
  const [theme, setTheme] = useState(localStorage.getItem('theme') ?? 'system');
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem('theme', theme);
  }, [theme]);
  return (
    <select aria-label="Theme" value={theme} onChange={(event) => setTheme(event.currentTarget.value)}>
      <option value="system">System theme</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}

addEventListener('keydown', focusSearch);
render(<App />, document.body);
