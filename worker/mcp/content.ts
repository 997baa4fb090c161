import type { CallToolResult } from '@modelcontextprotocol/client';
import { formatBytes } from '../../core/limits.ts';

/** A result as text. What is not text is named, as a transcript holds only text. */
export function textOfResult({ content, structuredContent }: CallToolResult): string {
  const texts = content.map(textOfBlock);
  const hasText = content.some((block) => block.type === 'text' && block.text !== '');
  if (structuredContent !== undefined && !hasText) texts.push(JSON.stringify(structuredContent));
  return texts.filter(Boolean).join('\n') || '[The result is empty.]';
}

function textOfBlock(block: CallToolResult['content'][number]): string {
  switch (block.type) {
    case 'text':
      return block.text;
    case 'image':
    case 'audio':
      return leftOut(block.mimeType, block.data);
    case 'resource_link':
      return `[Link: ${[block.uri, block.name, block.description].filter(Boolean).join(', ')}]`;
    case 'resource': {
      const { resource } = block;
      return 'text' in resource ? `[${resource.uri}]\n${resource.text}` : leftOut(resource.uri, resource.blob);
    }
  }
}

function leftOut(what: string, base64: string): string {
  return `[Left out, as it is not text: ${what}, ${formatBytes(Buffer.byteLength(base64, 'base64'))}.]`;
}
