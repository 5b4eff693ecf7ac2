// Admission control for transactions that write. Past some number at once, they mostly wait for or undo each other.
import { defineSetting } from '../../catalog/settings.ts';
import { deferred } from '../../storage/host.ts';
import type { Task } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import type { Statement } from '../session/statement.ts';
import type { Transaction } from '../transactions/transaction.ts';

const SETTING = 'skerry.max_active_writers';

defineSetting({
  name: SETTING,
  initial: '0',
  kind: 'integer',
  range: [0, 10_000],
  planNeutral: true,
  description: "How many of a node's transactions may hold row locks at once. Others wait their turn; 0 is no limit.",
});

/** A turn ends after this long. So no transaction can keep the others out, even one that is waiting for them. */
const TURN_MS = 1000;

const hadTurn = new WeakSet<Transaction>();

export const mustQueue = ({ settings, transaction }: Statement): boolean =>
  settings.changed[SETTING] !== undefined &&
  settings.number(SETTING) > 0 &&
  transaction.stores.size === 0 &&
  !hadTurn.has(transaction);

export class Writers {
  #active = 0;
  /** In order of arrival. */
  readonly #queue = new Set<{ limit: number; admit(): void }>();

  constructor(private readonly node: Node) {}

  /** Waits for the transaction's turn, before its first statement that writes or locks rows. */
  *enter({ settings, transaction }: Statement): Task<void> {
    const turn = deferred();
    const place = {
      limit: settings.number(SETTING),
      admit: () => {
        hadTurn.add(transaction);
        transaction.onEnd(this.#startTurn());
        turn.resolve();
      },
    };
    this.#queue.add(place);
    this.#advance();
    try {
      if (!hadTurn.has(transaction)) yield turn.promise;
    } finally {
      if (this.#queue.delete(place)) this.#advance();
    }
  }

  /** Gives what ends it. */
  #startTurn(): () => void {
    let isOver = false;
    const end = () => {
      if (isOver) return;
      isOver = true;
      cancel();
      this.#active--;
      this.#advance();
    };
    const cancel = this.node.host.clock.after(TURN_MS, end);
    this.#active++;
    return end;
  }

  #advance(): void {
    for (const place of this.#queue) {
      if (this.#active >= place.limit) return;
      this.#queue.delete(place);
      place.admit();
    }
  }
}
