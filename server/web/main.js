import { Fragment as _Fragment, jsx as _jsx, jsxs as _jsxs } from "preact/jsx-runtime";
import { render } from 'preact';
import { useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { ComparePage } from './compare/compare.tsx';
import { toSentenceCase } from './components/format.ts';
import { EmptyState } from './components/notices.tsx';
import { RunsPage } from './runs/list.tsx';
import { RunPage } from './runs/run.tsx';
import { SkillsPage } from './skills/list.tsx';
import { NewSkillPage } from './skills/new.tsx';
import { SkillPage } from './skills/skill.tsx';
import { apiPath, useGet } from './state/api.ts';
import { buildHref, useRoute, useScrollRestoration } from './state/route.ts';
const SECTIONS = ['runs', 'compare', 'skills'];
function App() {
    const route = useRoute();
    const about = useGet(apiPath ``).value;
    const main = useRef(null);
    const page = route.path.join('/');
    const section = route.path[0] === 'new-skill' ? 'skills' : (route.path[0] ?? 'runs');
    useEffect(() => {
        addEventListener('keydown', focusSearch);
        return () => removeEventListener('keydown', focusSearch);
    }, []);
    useScrollRestoration(page);
    useLayoutEffect(() => {
        main.current?.focus({ preventScroll: true });
    }, [page]);
    return (_jsxs(_Fragment, { children: [_jsxs("header", { class: "top", children: [_jsxs("a", { class: "brand", href: buildHref(['runs']), children: [_jsx("svg", { viewBox: "0 0 24 24", "aria-hidden": "true", children: _jsx("path", { d: "M4 12q4-8 8 0t8 0" }) }), "Skillwave"] }), _jsx("nav", { "aria-label": "Sections", children: SECTIONS.map((name) => (_jsx("a", { href: buildHref([name]), "aria-current": section === name && 'page', children: toSentenceCase(name) }))) }), _jsx("span", { class: "place", children: about?.place }), _jsx(ThemeSelect, {})] }), _jsx("main", { ref: main, tabIndex: -1, children: _jsx(Page, { route: route, about: about }, page) })] }));
}
function Page({ route: { path, query }, about }) {
    const [error] = useErrorBoundary();
    const [section = 'runs', name] = path;
    if (error instanceof Error)
        return _jsxs(EmptyState, { title: "This view has failed", children: [error.message, ". Reload the page."] });
    if (section === 'runs')
        return name ? _jsx(RunPage, { name: name, query: query }) : _jsx(RunsPage, { query: query, about: about });
    if (section === 'compare')
        return _jsx(ComparePage, { query: query });
    if (section === 'skills')
        return name ? _jsx(SkillPage, { id: name, query: query }) : _jsx(SkillsPage, { query: query });
    if (section === 'new-skill')
        return _jsx(NewSkillPage, { overrides: query.overrides });
    return _jsx(EmptyState, { title: "There is no such page", children: "Choose one above." });
}
function focusSearch(event) {
    if (event.key !== '/' || event.target.closest('input, textarea, select'))
        return;
    event.preventDefault();
    document.querySelector('input[type=search]')?.focus();
}
function ThemeSelect() {
    const [theme, setTheme] = useState(localStorage.getItem('theme') ?? 'system');
    useLayoutEffect(() => {
        document.documentElement.dataset.theme = theme;
        localStorage.setItem('theme', theme);
    }, [theme]);
    return (_jsxs("select", { "aria-label": "Theme", value: theme, onChange: (event) => setTheme(event.currentTarget.value), children: [_jsx("option", { value: "system", children: "System theme" }), _jsx("option", { value: "light", children: "Light" }), _jsx("option", { value: "dark", children: "Dark" })] }));
}
render(_jsx(App, {}), document.body);
