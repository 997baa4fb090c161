import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import MarkdownIt from 'markdown-it';
import { repository } from '../support/paths.ts';

/** A fenced block. CONTRIBUTING.md says what its marks mean. */
export interface Block {
  /** `docs/page.md:LINE` */
  place: string;
  language: string;
  text: string;
  marks: { file?: string; run?: string; cluster?: string; status?: string; unchecked?: string };
}

export interface Page {
  path: string;
  blocks: Block[];
  /** The text in backticks. */
  spans: string[];
  links: string[];
  anchors: string[];
}

function parseBlock(place: string, info: string, text: string): Block {
  const [language = '', ...rest] = info.split(' ');
  const marks = Array.from(rest.join(' ').matchAll(/(\w+)(?:=(?:"([^"]*)"|(\S+)))?/g), ([, name, quoted, bare]) => [
    name,
    quoted ?? bare ?? '',
  ]);
  return { place, language, text, marks: Object.fromEntries(marks) };
}

/** Derives anchors as GitHub does: a repeated heading gets a number. */
function toAnchors(headings: string[]) {
  const names = headings.map((text) =>
    text
      .toLowerCase()
      .replaceAll(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );
  return names.map((name, index) => {
    const earlier = names.slice(0, index).filter((each) => each === name).length;
    return earlier > 0 ? `${name}-${earlier}` : name;
  });
}

export function readPage(path: string, text: string): Page {
  const tokens = new MarkdownIt({ html: true }).parse(text, {});
  const inline = tokens.flatMap(({ children }) => children ?? []);
  const headings = tokens.filter((_, index) => tokens[index - 1]?.type === 'heading_open');
  return {
    path,
    blocks: tokens
      .filter(({ type }) => type === 'fence' || type === 'code_block')
      .map(({ map, info, content }) => parseBlock(`${path}:${map![0] + 1}`, info, content)),
    spans: inline.filter(({ type }) => type === 'code_inline').map(({ content }) => content),
    links: inline.flatMap((token) => token.attrGet('href') ?? token.attrGet('src') ?? []),
    anchors: toAnchors(headings.map(({ children }) => children!.map(({ content }) => content).join(''))),
  };
}

const inDocs = readdirSync(join(repository, 'docs'), { recursive: true, encoding: 'utf8' });

export const pages = ['README.md', 'CONTRIBUTING.md', 'CHANGELOG.md', ...inDocs.map((name) => `docs/${name}`)]
  .filter((path) => path.endsWith('.md'))
  .map((path) => readPage(path, readFileSync(join(repository, path), 'utf8')));

/** What a reader types. In a `console` block, that is the lines after a `$`. */
export function typedIn({ language, text }: Block) {
  return language === 'console' ? Array.from(text.matchAll(/^\$ (.*)/gm), ([, line]) => line).join('\n') : text;
}
