// Walks a partition. Each edge of a frame only ever moves forward, so finding all frames takes linear time.
import type { WindowPlace } from '../../catalog/functions/windows.ts';
import type { Datum, Row } from '../../catalog/types/type.ts';
import type { FrameEdge, WindowFrame } from '../algebra/window.ts';
import type { RowBuffer } from './row-buffer.ts';
import type { RowComparator } from './row-order.ts';

export interface EdgeRule {
  readonly at: FrameEdge['at'];
  /** In rows or groups, and negative for PRECEDING. */
  readonly offset: number;
  /** For RANGE with an offset: where a row's sort value and its limit are, and how such values sort. */
  readonly range?: { value: number; limit: number; nullsFirst: boolean; compare(a: Datum, b: Datum): number };
}

export interface FrameRules extends Pick<WindowFrame, 'mode' | 'exclude'> {
  /** Undefined if there is no ORDER BY, so that all rows are peers. */
  readonly compare?: RowComparator;
  readonly edges: readonly [start: EdgeRule, end: EdgeRule];
}

export class PartitionWalk implements WindowPlace {
  position = -1;
  peersStart = 0;
  peersEnd = 0;
  group = -1;
  readonly size: number;
  /** The frame, as the start and end of each run of rows. Only EXCLUDE makes more than one. */
  readonly #runs = [0, 0];
  #framed = -1;
  readonly #edges = [0, 0];
  readonly #edgeGroups = [0, 0];

  constructor(
    private readonly rows: RowBuffer,
    private readonly rules: FrameRules,
  ) {
    this.size = rows.length;
  }

  advance(): boolean {
    if (++this.position === this.size) return false;
    if (this.position === this.peersEnd) {
      this.peersStart = this.position;
      this.peersEnd = this.#groupEnd(this.position);
      this.group++;
    }
    return true;
  }

  get runs(): readonly number[] {
    const runs = this.#runs;
    if (this.#framed === this.position) return runs;
    this.#framed = this.position;
    const start = this.#edge(0);
    const end = Math.max(start, this.#edge(1));
    runs[0] = start;
    runs[1] = end;
    const { exclude } = this.rules;
    if (!exclude) return runs;
    const within = (position: number) => Math.max(start, Math.min(end, position));
    const alone = exclude === 'current row';
    runs[1] = within(alone ? this.position : this.peersStart);
    runs[2] = within(this.position);
    runs[3] = within(this.position + (exclude === 'ties' ? 1 : 0));
    runs[4] = within(alone ? this.position + 1 : this.peersEnd);
    runs[5] = end;
    return runs;
  }

  inFrame(index: number): number {
    const { runs } = this;
    let [skipped, last] = [0, -1];
    for (let i = 0; i < runs.length; i += 2) {
      const [start, end] = [runs[i] as number, runs[i + 1] as number];
      if (index >= 0 && index - skipped < end - start) return start + index - skipped;
      skipped += end - start;
      if (end > start) last = end - 1;
    }
    return index < 0 ? last : -1;
  }

  #groupEnd(start: number): number {
    const { compare } = this.rules;
    if (!compare) return this.size;
    const first = this.rows.at(start);
    let end = start + 1;
    while (end < this.size && compare(first, this.rows.at(end)) === 0) end++;
    return end;
  }

  /** Side 0 is the frame's first position, and side 1 the one past its last. */
  #edge(side: 0 | 1): number {
    const { mode, edges } = this.rules;
    const { at, offset, range } = edges[side];
    if (at === 'unbounded') return side * this.size;
    if (mode === 'rows') return Math.max(0, Math.min(this.size, this.position + offset + side));
    if (at === 'current') return side === 0 ? this.peersStart : this.peersEnd;
    let edge = this.#edges[side] as number;
    if (range) {
      const limit = this.rows.at(this.position)[range.limit] ?? null;
      const isPassed = (row: Row) => {
        const value = row[range.value] ?? null;
        const order =
          value === null || limit === null
            ? (Number(value === null) - Number(limit === null)) * (range.nullsFirst ? -1 : 1)
            : range.compare(value, limit);
        return side === 0 ? order < 0 : order <= 0;
      };
      while (edge < this.size && isPassed(this.rows.at(edge))) edge++;
    } else {
      let group = this.#edgeGroups[side] as number;
      for (; edge < this.size && group < this.group + offset + side; group++) edge = this.#groupEnd(edge);
      this.#edgeGroups[side] = group;
    }
    this.#edges[side] = edge;
    return edge;
  }
}
