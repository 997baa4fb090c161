import { parse } from '@bufbuild/cel';

/** A node of a parsed expression. Macros such as `filter` have become comprehensions. */
export type Node = ReturnType<typeof parse>['expr'];

export function childrenOf({ exprKind: kind }: Node): Node[] {
  const present = (...nodes: (Node | undefined)[]): Node[] => nodes.filter((node) => node !== undefined);
  switch (kind.case) {
    case 'selectExpr':
      return present(kind.value.operand);
    case 'callExpr':
      return [...present(kind.value.target), ...kind.value.args];
    case 'listExpr':
      return kind.value.elements;
    case 'structExpr':
      return kind.value.entries.flatMap(({ keyKind, value }) =>
        present(keyKind.case === 'mapKey' ? keyKind.value : undefined, value),
      );
    case 'comprehensionExpr': {
      const { iterRange, accuInit, loopCondition, loopStep, result } = kind.value;
      return present(iterRange, accuInit, loopCondition, loopStep, result);
    }
    case 'constExpr':
    case 'identExpr':
    case undefined:
      return [];
  }
}

/** The node and all below it, each before its children. */
export function nodesOf(root: Node): Node[] {
  const nodes = [root];
  for (const node of nodes) for (const child of childrenOf(node)) nodes.push(child);
  return nodes;
}

/** Those of the steps whose outputs a valid expression uses. */
export function outputsReadBy(source: string, steps: readonly string[]): string[] {
  const root = steps.length > 0 ? parse(source).expr : undefined;
  return steps.filter((id) => root && readsOutput(root, id));
}

/** Whether the expression uses more of that step than its phase. */
export function readsOutput(root: Node, id: string): boolean {
  const isStep = (node: Node | undefined): boolean => {
    const owner = ownerOfField(node, id)?.exprKind;
    return owner?.case === 'identExpr' && owner.value.name === 'steps';
  };
  const nodes = nodesOf(root);
  return nodes.filter(isStep).length > nodes.filter((node) => isStep(ownerOfField(node, 'phase'))).length;
}

/** The `x` of a node that is `x.name` or `x["name"]`. */
function ownerOfField(node: Node | undefined, name: string): Node | undefined {
  const kind = node?.exprKind;
  if (kind?.case === 'selectExpr') return kind.value.field === name ? kind.value.operand : undefined;
  if (kind?.case !== 'callExpr' || kind.value.function !== '_[_]') return undefined;
  const [owner, key] = kind.value.args;
  return key?.exprKind.case === 'constExpr' && key.exprKind.value.constantKind.value === name ? owner : undefined;
}
