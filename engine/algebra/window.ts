import type { ColumnRef, Expr } from './expression.ts';

export type OrderKey = Readonly<{ value: Expr; descending: boolean; nullsFirst: boolean }>;

/** A window function or an aggregate. */
export type WindowCall = Readonly<{ column: ColumnRef; fn: string; args: readonly Expr[]; filter?: Expr }>;

/**
 * One end of a frame. `args` is empty unless it has an offset, and then starts with that and with whether it is
 * negative. In RANGE mode two more follow: the row's sort value, and that value moved by the offset.
 */
export type FrameEdge = Readonly<{ at: 'unbounded' | 'current' | 'preceding' | 'following'; args: readonly Expr[] }>;

export type WindowFrame = Readonly<{
  mode: 'rows' | 'range' | 'groups';
  start: FrameEdge;
  end: FrameEdge;
  exclude?: 'current row' | 'group' | 'ties';
}>;

export type WindowSpec = Readonly<{ partition: readonly Expr[]; order: readonly OrderKey[]; frame: WindowFrame }>;

export const DEFAULT_FRAME: WindowFrame = {
  mode: 'range',
  start: { at: 'unbounded', args: [] },
  end: { at: 'current', args: [] },
};
