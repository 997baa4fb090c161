import MarkdownIt from 'markdown-it';

/** A relative path that a Markdown text points to. */
export interface Reference {
  path: string;
  /** From 0. */
  line: number;
  /** A `mention` is a path in backticks, which is how most skills name their files. */
  kind: 'link' | 'mention';
}

/** An address, a path from the root, a place in the same file, or a template's blank. */
const NOT_A_FILE = /^(?:[a-z][a-z\d+.-]*:|[/#~]|$)|[{}$<>*]|%7B|%3C/i;

const FILE_PATH = /^(?:[\w.-]+\/)+[\w.-]+\.\w{1,5}$/;

/** Words that introduce an example. What follows them in the sentence is no reference. */
const EXAMPLE = /\b(?:e\.g\.|for (?:example|instance)|examples?\W{0,2}:|such as)/i;

/** What stands in a code block is an example, and no reference. */
export function createReferenceReader(): (markdown: string) => Reference[] {
  const parser = new MarkdownIt({ html: true });
  return (markdown) => {
    const references: Reference[] = [];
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
        if (token.type === 'softbreak' || token.type === 'hardbreak') line += 1;
        const target = token.attrGet('href') ?? token.attrGet('src');
        if (target !== null && !NOT_A_FILE.test(target)) {
          references.push({ path: target.replace(/[#?].*/, ''), line, kind: 'link' });
        } else if (token.type === 'code_inline' && !isExample && FILE_PATH.test(token.content)) {
          references.push({ path: token.content, line, kind: 'mention' });
        }
      }
    }
    return references;
  };
}
