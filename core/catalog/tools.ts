/** The tools that work on files, in the tool container. */
const containerTools = ['read', 'edit', 'shell'] as const;

/** The worker itself serves `ask` and `delegate`. */
export const builtInTools = [...containerTools, 'ask', 'delegate'] as const;

export function isBuiltInTool(id: string): boolean {
  return builtInTools.some((tool) => tool === id);
}

export function isContainerTool(id: string): boolean {
  return containerTools.some((tool) => tool === id);
}
