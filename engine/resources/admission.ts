// Heavy statements take turns, so that a node's memory and thread are never promised to more than it can serve.
import { defineSetting } from '../../catalog/settings.ts';
import { type Cancel, deferred } from '../../storage/host.ts';
import type { Stream, Task } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import type { Statement } from '../session/statement.ts';
import { Load } from '../statistics/load.ts';

defineSetting({
  name: 'skerry.max_active_statements',
  initial: '8',
  kind: 'integer',
  range: [1, 10_000],
  planNeutral: true,
  description: 'How many heavy statements a node runs at once. Others wait their turn.',
});
defineSetting({
  name: 'skerry.memory_budget',
  initial: '524288',
  kind: 'integer',
  unit: 'kB',
  range: [64, 2 ** 31 - 1],
  planNeutral: true,
  description: "The memory that a node's heavy statements may together expect to use. Others wait their turn.",
});

/** A statement whose client has not asked for rows for this long gives up its turn, though not its memory. */
const IDLE_MS = 1000;

/** One heavy statement's place. These are the rows that `skerry.queries` shows. */
export interface Ticket {
  readonly statement: Statement;
  readonly bytes: number;
  /** The lowest goes first: when it would end if it began on arrival. Short ones overtake, but nobody starves. */
  readonly due: number;
  readonly admit: () => void;
  idleSince?: number;
}

export class Admission {
  readonly active = new Set<Ticket>();
  readonly queue: Ticket[] = [];
  #cancelTimer: Cancel | undefined;

  constructor(private readonly node: Node) {}

  /** Waits for the statement's turn, which lasts until it closes. `cost` is in microseconds. */
  *enter(statement: Statement, cost: number, bytes: number): Task<Ticket> {
    const { node } = this;
    const turn = deferred();
    const ticket: Ticket = { statement, bytes, due: node.host.clock.monotonicMs() + cost / 1000, admit: turn.resolve };
    statement.onClose(() => this.#leave(ticket));
    // One that holds locks, or whose session has a turn already, could be what the others are waiting for.
    const isAwaited =
      statement.transaction.stores.size > 0 ||
      [...this.active].some((other) => other.statement.session === statement.session);
    if (isAwaited) this.#start(ticket);
    else {
      this.queue.push(ticket);
      this.queue.sort((a, b) => a.due - b.due);
      this.#advance();
    }
    if (!this.active.has(ticket)) yield turn.promise;
    return ticket;
  }

  /** Notes when the statement's rows are waiting for its client. */
  *watch(ticket: Ticket, rows: Stream): Stream {
    for (const item of rows) {
      if (!(item instanceof Promise)) ticket.idleSince = this.node.host.clock.monotonicMs();
      yield item;
      ticket.idleSince = undefined;
    }
    this.#leave(ticket);
  }

  #start(ticket: Ticket): void {
    this.active.add(ticket);
    this.node.service(Load).count(this.node.name, ticket.statement.transaction.id, 1);
    ticket.admit();
  }

  #leave(ticket: Ticket): void {
    if (this.active.delete(ticket)) this.node.service(Load).count(this.node.name, ticket.statement.transaction.id, -1);
    else if (this.queue.includes(ticket)) this.queue.splice(this.queue.indexOf(ticket), 1);
    this.#advance();
  }

  #hasRoomFor({ statement: { settings }, bytes }: Ticket): boolean {
    const now = this.node.host.clock.monotonicMs();
    const active = [...this.active];
    const working = active.filter(({ idleSince = now }) => now - idleSince < IDLE_MS).length;
    const promised = active.reduce((sum, ticket) => sum + ticket.bytes, bytes);
    const fits = promised <= settings.number('skerry.memory_budget') * 1024;
    return working === 0 || (fits && working < settings.number('skerry.max_active_statements'));
  }

  #advance(): void {
    while (this.queue[0] && this.#hasRoomFor(this.queue[0])) this.#start(this.queue.shift() as Ticket);
    this.#cancelTimer?.();
    this.#cancelTimer =
      this.queue.length > 0 ? this.node.host.clock.after(IDLE_MS / 4, () => this.#advance()) : undefined;
  }
}
