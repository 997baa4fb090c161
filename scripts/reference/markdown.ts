export const inlineCode = (text: string): string => `\`${text}\``;

/** A description as Markdown. It is plain text for `--help` and `kubectl explain`, but for its spans in backticks. */
export function escapeMarkdown(text: string): string {
  const escaped = text
    .split(/(`[^`]*`)/)
    .map((part, index) => (index % 2 === 1 ? part : part.replaceAll(/[\\*<[$~]|\b_|_\b/g, String.raw`\$&`)));
  return escaped.join('').replaceAll(/\s+/g, ' ').trim();
}

export function markdownTable(head: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [head, head.map(() => '---'), ...rows].map(line).join('\n');
}

export function generatedPage(title: string, source: string, blocks: string[]): string {
  const notice = `<!-- Generated from ${source} by \`npm run generate\`. -->`;
  return `${[notice, `# ${title}`, ...blocks].filter(Boolean).join('\n\n')}\n`;
}
