export const builtInTools = ['read', 'edit', 'shell'] as const;

export function isBuiltInTool(id: string): boolean {
  return builtInTools.some((tool) => tool === id);
}
