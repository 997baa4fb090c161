import { unescape } from 'node:querystring';
import MarkdownIt from 'markdown-it';
import { errorAt, warningAt } from '../../parse/diagnostics.ts';
import { didYouMean } from '../../text.ts';
import { readCatalogText } from '../catalog.ts';
import { baseName, isInFolder, parentFolder } from '../file-tree.ts';
import { listLinkTargets } from '../path-references.ts';
import { findSkillPath, listSkillFiles, readSkillText, resolveSkillLink } from '../skill-files.ts';
/** The folders in which skills keep their files. Other mentions are mostly about the user's project. */
const SKILL_PATH = /^(?:\.\/)?(?:resources|references|assets)\/|(?:^|\/)_shared\/|^\.\.\/.*\.md$/;
const MENTION_MESSAGE = "looks like one of the skill's files, and is not among them. This is a guess from the backticks: ignore it if the path is only an example.";
/** Links that a model could not follow. One in a body is an error; a resource may be a template, so it gets a warning. */
export function checkSkillLinks(tree, catalog, bodyLines) {
    const readReferences = createReferenceReader();
    const checked = new Set();
    return [...catalog.skills.values()].flatMap((skill) => {
        const files = listSkillFiles(catalog, skill);
        const resources = listMarkdownFiles(catalog, skill, files, checked);
        const body = { path: skill.source, text: readCatalogText(catalog, skill.body), firstLine: bodyLines.get(skill.id) };
        return [{ ...body, isBody: true }, ...resources].flatMap((source) => dedupeReferences(readReferences(source.text)).flatMap((reference) => checkReference(reference, source, { tree, skill, files })));
    });
}
/** The first link to each path, or its first mention where nothing links to it. */
function dedupeReferences(references) {
    const first = new Map();
    for (const reference of references) {
        const known = first.get(reference.path);
        if (!known || (known.kind === 'mention' && reference.kind === 'link'))
            first.set(reference.path, reference);
    }
    return [...first.values()];
}
/** Its own Markdown files, and the shared ones that no earlier skill had. */
function listMarkdownFiles(catalog, skill, files, checked) {
    const own = new Set(skill.files);
    return files.flatMap((file) => {
        const { path, ref } = file;
        const belongsToSkill = own.has(path) || (skill.sharedFolder !== undefined && isInFolder(path, skill.sharedFolder));
        if (!belongsToSkill || !/\.md$/i.test(path) || ref.digest === skill.body.digest || checked.has(path))
            return [];
        checked.add(path);
        return [{ path, text: readSkillText(catalog, file) ?? '', firstLine: 1, isBody: false }];
    });
}
function checkReference({ path, line, kind }, source, { tree, skill, files }) {
    // A shared file speaks of every skill's files, and not of this one's.
    const isShared = !source.isBody && !skill.files.includes(source.path);
    if (kind === 'mention' && (isShared || !SKILL_PATH.test(path) || resolveSkillLink(skill, files, path).length > 0))
        return [];
    if (/^(?:\.\/)?(?:\.\w+\/)?skills\//.test(path) && resolveSkillLink(skill, files, path).length > 0)
        return [];
    const targets = listLinkTargets(path, source.path, skill.folder ?? parentFolder(source.path));
    if (targets.some((target) => findSkillPath(files, target)))
        return [];
    const exists = targets.some((target) => !target.startsWith('..') && tree.exists(target));
    if (exists && isShared)
        return [];
    const place = {
        path: source.path,
        line: source.firstLine === undefined ? undefined : source.firstLine + line,
    };
    const typed = unescape(path);
    const siblings = files.filter((file) => parentFolder(file.path) === parentFolder(targets[0] ?? ''));
    const hint = exists
        ? ''
        : didYouMean(baseName(typed), siblings.map((file) => baseName(file.path)));
    const message = `"${typed}" ${kind === 'mention' ? MENTION_MESSAGE : explainBrokenLink(exists, targets)}${hint}`;
    return [kind === 'link' && source.isBody ? errorAt(place, message) : warningAt(place, message)];
}
function explainBrokenLink(exists, targets) {
    if (exists)
        return 'is not among the files that this skill can read. Link to a file in its folder, or by a ../ path.';
    if (targets.every((target) => target.startsWith('..')))
        return 'lies outside the catalog. Move the file in.';
    return 'leads to no file. Add the file, or correct the path.';
}
/** An address, a path from the root, a place in the same file, or a template's blank. */
const NOT_A_FILE = /^(?:[a-z][a-z\d+.-]*:|[/#~]|$)|[{}$<>*]|%7B|%3C/i;
const FILE_PATH = /^(?:[\w.-]+\/)+[\w.-]+\.\w{1,5}$/;
/** Words that introduce an example. What follows them in the sentence is no reference. */
const EXAMPLE = /\b(?:e\.g\.|for (?:example|instance)|examples?\W{0,2}:|such as)/i;
/** What stands in a code block is an example, and no reference. */
function createReferenceReader() {
    const parser = new MarkdownIt({ html: true });
    return (markdown) => {
        const references = [];
        let line = 0;
        for (const block of parser.parse(markdown, {})) {
            // A table's cell has no line of its own, and keeps that of its row.
            line = block.map?.[0] ?? line;
            let isExample = false;
            for (const token of block.children ?? []) {
                if (token.type === 'text') {
                    const sentences = token.content.split(/(?<!e\.g)\.(?:\s|$)/i);
                    isExample = EXAMPLE.test(sentences.at(-1) ?? '') || (isExample && sentences.length === 1);
                }
                if (token.type === 'softbreak' || token.type === 'hardbreak')
                    line += 1;
                const target = token.attrGet('href') ?? token.attrGet('src');
                if (target !== null && !NOT_A_FILE.test(target)) {
                    references.push({ path: target.replace(/[#?].*/, ''), line, kind: 'link' });
                }
                else if (token.type === 'code_inline' && !isExample && FILE_PATH.test(token.content)) {
                    references.push({ path: token.content, line, kind: 'mention' });
                }
            }
        }
        return references;
    };
}
