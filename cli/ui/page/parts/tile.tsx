import type { ComponentChildren, VNode } from 'preact';

/** One figure of a row of `.tiles`. */
export function Tile(props: { label: string; value: ComponentChildren; children?: ComponentChildren }): VNode {
  return (
    <div class="card tile">
      <small>{props.label}</small>
      <b>{props.value}</b>
      {props.children}
    </div>
  );
}
