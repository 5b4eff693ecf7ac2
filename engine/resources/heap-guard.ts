// Stops a statement that is filling the heap, before V8 stops the process. It needs no list of what may grow: once the
// heap is half full, each statement is charged for what survives its turns on the thread.
import { judgeClaimsBy, outOfMemory } from '../../catalog/memory.ts';
import type { Control } from '../executor/control.ts';

export interface Heap {
  readonly capacity: number;
  /** With garbage, and with buffers outside the heap. */
  used(): number;
  collect(generation: 'minor' | 'major'): void;
}

/** As shares of the capacity. Claims are refused later than statements are stopped, so that the greedy one goes first. */
const [STOP_AT, REFUSE_AT, GRACE] = [0.5, 0.7, 0.03];

interface Charge {
  bytes: number;
  readonly shed: number;
}

class HeapGuard {
  /** Set while the heap is over the mark: its size after the latest turn. */
  #last: number | undefined;
  #charges = new WeakMap<Control, Charge>();

  constructor(private readonly heap: Heap) {}

  hasRoomFor(bytes: number): boolean {
    const { heap } = this;
    const room = heap.capacity * REFUSE_AT - bytes;
    if (room > 0 && heap.used() > room) heap.collect('major');
    return heap.used() <= room;
  }

  endTurn(control: Control): void {
    const { heap } = this;
    if (heap.used() < heap.capacity * STOP_AT) {
      if (this.#last !== undefined) this.#reset();
      return;
    }
    heap.collect('minor');
    const used = heap.used();
    // What goes to disk also survives for a while, so a statement that sheds its rows starts afresh.
    const shed = control.spilledBytes + control.writes;
    const earlier = this.#charges.get(control);
    const charge = earlier?.shed === shed ? earlier : { bytes: 0, shed };
    charge.bytes += used - (this.#last ?? used);
    this.#charges.set(control, charge);
    this.#last = used;
    if (charge.bytes < heap.capacity * GRACE && used < heap.capacity * REFUSE_AT) return;
    heap.collect('major');
    const isGreedy = charge.bytes >= heap.capacity * GRACE && heap.used() >= heap.capacity * STOP_AT;
    if (isGreedy || heap.used() >= heap.capacity * REFUSE_AT) control.stop(outOfMemory());
    this.#reset();
  }

  #reset(): void {
    this.#last = undefined;
    this.#charges = new WeakMap();
  }
}

let guard: HeapGuard | undefined;

export function guardHeap(heap: Heap): void {
  const made = new HeapGuard(heap);
  guard = made;
  judgeClaimsBy((bytes) => made.hasRoomFor(bytes));
}

export const chargeForTurn = (control: Control): void => guard?.endTurn(control);
