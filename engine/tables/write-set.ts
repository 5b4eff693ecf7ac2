import type { MaybePromise } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { canSplit, type Image } from '../../catalog/schema/image.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import type { Fragment, StorageId, StoreId } from '../../catalog/schema/placement.ts';
import type { Row } from '../../catalog/types/type.ts';
import { checkStorable } from '../../storage/footprint.ts';
import { RowLock, TableLock } from '../../storage/store/lock-modes.ts';
import type { Key, Timestamp } from '../../storage/store/tree.ts';
import { onlyLocks, type Refusal, type RefusedKey, type TreeWrite } from '../../storage/store/write.ts';
import { runTask, type Task, wait } from '../../storage/stream.ts';
import { Misaddressed } from '../cluster/channel.ts';
import { adjustImage, Hops, laterImageOf } from '../growth/images.ts';
import { countWrites } from '../measurement/accesses.ts';
import type { Statement } from '../session/statement.ts';
import { type Address, storageOfTree, TableLayout, treeName } from './layout.ts';

/** Where a row has gone if it is now in another partition, to which no one can follow it. No real row lacks an id. */
export const ANOTHER_PARTITION: Row = [null];

type Write = TreeWrite & { keys: Key[]; rows: (Row | null)[]; movedTo: (Row | null)[] | undefined };

interface Request {
  readonly store: StoreId;
  readonly writes: readonly TreeWrite[];
}

/** One store's part, with each write's fragment and the tags of its keys. */
interface Share<Tag> extends Request {
  readonly writes: Write[];
  readonly fragments: Fragment[];
  readonly tags: Tag[][];
  /** Beside `tags`: the rows that decided the fragment. */
  readonly routedBy: (Row | undefined)[][];
}

export interface SendOptions {
  /** Rows that changed after this are refused. The statement's snapshot by default. */
  readonly snapshot?: Timestamp;
  /** The number to write under. The statement's own by default. */
  readonly statement?: number;
}

type Answer = readonly RefusedKey[];

const NONE_REFUSED: readonly never[] = [];

/** With several under way, one that throws must not leave the others' failures unhandled. */
const sendAll = (
  requests: readonly Request[],
  send: (store: StoreId, writes: readonly TreeWrite[]) => MaybePromise<Answer>,
): MaybePromise<Answer[]> =>
  requests.length === 0 ? [] : Promise.all(requests.map(async ({ store, writes }) => send(store, writes)));

/** Writes and locks on one table, sent as one request to each store. A tag tells the caller which were refused. */
export class WriteSet<Tag> {
  readonly #shares: Share<Tag>[] = [];
  #writes = false;

  constructor(
    private readonly table: Table,
    private readonly noWait = false,
  ) {}

  get isEmpty(): boolean {
    return this.#shares.length === 0;
  }

  /** A store does a tree's actions in the order in which each was first added. */
  add(
    tag: Tag,
    { fragment, tree, key, by }: Address,
    action: TreeWrite['action'],
    mode: RowLock,
    row: Row | null = null,
    movedTo?: Row,
  ): void {
    if (row) checkStorable(key, row);
    const { writes, fragments, tags, routedBy } = this.#shareOf(fragment.store);
    let number = writes.length - 1;
    for (; number >= 0; number--) {
      const write = writes[number] as Write;
      if (write.tree === tree && write.action === action && write.mode === mode) break;
    }
    if (number < 0) {
      writes.push({ tree, action, mode, keys: [key], rows: [row], movedTo: movedTo && [movedTo], noWait: this.noWait });
      fragments.push(fragment);
      tags.push([tag]);
      routedBy.push([by]);
      this.#writes ||= !onlyLocks({ action });
      return;
    }
    const write = writes[number] as Write;
    if (movedTo) {
      write.movedTo ??= [];
      write.movedTo[write.keys.length] = movedTo;
    }
    write.keys.push(key);
    write.rows.push(row);
    tags[number]?.push(tag);
    routedBy[number]?.push(by);
  }

  #shareOf(store: StoreId): Share<Tag> {
    for (const share of this.#shares) if (share.store === store) return share;
    const share = { store, writes: [], fragments: [], tags: [], routedBy: [] };
    this.#shares.push(share);
    return share;
  }

  send(statement: Statement, options: SendOptions = {}): Task<readonly [Tag, Refusal][]> {
    const { node, catalog } = statement;
    const later = laterImageOf(catalog, this.table);
    if (later) return this.#under(catalog, later, this.#shares).send(statement, options);
    for (const { writes, fragments } of this.#shares) countWrites(statement, writes, fragments);
    if (!node.lease) return this.#send(statement, options, this.#shares);
    node.service(Hops).of(this.table.oid).requests += this.#shares.length;
    return this.#sendInCluster(statement, options);
  }

  *#sendInCluster(statement: Statement, options: SendOptions): Task<readonly [Tag, Refusal][]> {
    const { transaction, snapshot, number, session } = statement;
    const { oid, placement } = this.table;
    const imageOf = snapshot.routesByImage && canSplit(placement.distribution) ? placement.rows : undefined;
    const [only, another] = this.#shares;
    if (only && !another && statement.mayCommitAt(only.store)) {
      const lock = { table: oid, mode: TableLock.rowExclusive, asOf: snapshot.timestamp };
      const request = { statement: number, snapshot: snapshot.timestamp, lock, writes: only.writes, imageOf };
      try {
        if ((yield* transaction.commitWith(only.store, request, session.control)) === 'committed') return NONE_REFUSED;
      } catch (error) {
        if (!(error instanceof Misaddressed)) throw error;
        const later = yield* adjustImage(statement, this.table, error.image, 1);
        return yield* this.#under(statement.catalog, later, this.#shares).#sendByImage(statement, options, 1);
      }
    }
    return yield* imageOf === undefined
      ? this.#send(statement, options, this.#shares)
      : this.#sendByImage(statement, options, 0);
  }

  /** A store that finds a wrong address does none of its share, which is then forwarded. */
  *#sendByImage(statement: Statement, options: SendOptions, forwards: number): Task<readonly [Tag, Refusal][]> {
    const attempt = async (share: Share<Tag>): Promise<readonly [Tag, Refusal][] | Image> => {
      try {
        return await runTask(this.#send(statement, options, [share], this.table.placement.rows));
      } catch (error) {
        if (error instanceof Misaddressed) return error.image;
        throw error;
      }
    };
    const refusals: (readonly [Tag, Refusal][])[] = [];
    for (const round of this.#shares.length > 1 ? this.#rounds() : [this.#shares]) {
      const answers = yield* wait(Promise.all(round.map(attempt)));
      let later: Table | undefined;
      for (const answer of answers)
        if ('fragments' in answer) later = yield* adjustImage(statement, this.table, answer, forwards + 1);
      refusals.unshift(...answers.map((answer) => ('fragments' in answer ? [] : answer)));
      if (!later) continue;
      const astray = round.filter((_, i) => !Array.isArray(answers[i]));
      refusals.unshift(
        yield* this.#under(statement.catalog, later, astray).#sendByImage(statement, options, forwards + 1),
      );
    }
    return refusals.flat();
  }

  /** The same writes, under a later image of the table. */
  #under(catalog: Catalog, table: Table, shares: readonly Share<Tag>[]): WriteSet<Tag> {
    const layout = TableLayout.of(catalog, table);
    const moved = new WriteSet<Tag>(table, this.noWait);
    for (const { writes, tags, routedBy } of shares) {
      for (const [number, { tree, keys, action, mode, rows, movedTo }] of writes.entries()) {
        for (const [i, key] of keys.entries()) {
          const address = layout.readdress({ tree, key, by: routedBy[number]?.[i] });
          moved.add(tags[number]?.[i] as Tag, address, action, mode, rows[i], movedTo?.[i] ?? undefined);
        }
      }
    }
    return moved;
  }

  *#send(
    statement: Statement,
    options: SendOptions,
    shares: readonly Share<Tag>[],
    imageOf?: StorageId,
  ): Task<readonly [Tag, Refusal][]> {
    const mode = this.#writes ? TableLock.rowExclusive : TableLock.rowShare;
    const lock = { table: this.table.oid, mode, asOf: statement.snapshot.timestamp };
    const { snapshot = statement.snapshot.timestamp, statement: number = statement.number } = options;
    const { transaction } = statement;
    const send = (store: StoreId, writes: readonly TreeWrite[]) =>
      transaction.write(store, { statement: number, snapshot, lock, writes, imageOf });
    let sent = shares;
    let answers: readonly Answer[] = [];
    if (sent.length === 1) {
      const { store, writes } = sent[0] as Share<Tag>;
      const answer = send(store, writes);
      answers = [answer instanceof Promise ? yield* wait(answer) : answer];
    } else {
      sent = [];
      for (const round of this.#rounds()) {
        // The last round has the rows, whose own refusals are reported first.
        sent = [...round, ...sent];
        answers = [...(yield* wait(sendAll(round, send))), ...answers];
      }
    }
    if (this.#writes && this.table.placement.distribution.kind === 'replicated') {
      yield* wait(sendAll(this.#mirror(sent[0]?.writes ?? [], answers[0] ?? []), send));
    }
    let refusals: [Tag, Refusal][] | undefined;
    for (let i = 0; i < answers.length; i++) {
      for (const { refusal, write, index } of answers[i] as Answer) {
        if (refusal.kind === 'changed' && refusal.row?.[0] === null)
          throw new SqlError(
            SqlState.serializationFailure,
            'the row was moved to another partition by a concurrent update',
          );
        refusals ??= [];
        refusals.push([sent[i]?.tags[write]?.[index] as Tag, refusal]);
      }
    }
    return refusals ?? NONE_REFUSED;
  }

  /**
   * Each index's guards go in a round of their own, before the rest. Sent all at once, two rows with the same keys
   * could each win at another store, and deadlock where one should simply be a duplicate.
   */
  #rounds(): Share<Tag>[][] {
    const guards = Object.values(this.table.placement.indexes).flatMap(({ guard }) => guard ?? []);
    if (guards.length === 0) return [this.#shares];
    const roundOf = ({ tree }: Write) => guards.indexOf(storageOfTree(tree.name));
    return [...guards.keys(), -1].map((round) =>
      this.#shares.flatMap(({ store, writes, fragments, tags, routedBy }) => {
        const isDue = (_: unknown, number: number) => roundOf(writes[number] as Write) === round;
        return writes.some(isDue)
          ? {
              store,
              writes: writes.filter(isDue),
              fragments: fragments.filter(isDue),
              tags: tags.filter(isDue),
              routedBy: routedBy.filter(isDue),
            }
          : [];
      }),
    );
  }

  /** What the first fragment of a replicated table accepted, as writes to each of the others. */
  #mirror(writes: readonly Write[], refused: readonly RefusedKey[]): Request[] {
    const skipped = new Set(refused.map(({ write, index }) => `${write}:${index}`));
    return this.table.placement.fragments.slice(1).map(({ id, store }) => ({
      store,
      writes: writes.flatMap((write, number): TreeWrite[] => {
        if (onlyLocks(write)) return [];
        const accepted = (_: unknown, index: number) => !skipped.has(`${number}:${index}`);
        const tree = { ...write.tree, name: treeName(storageOfTree(write.tree.name), id) };

        return [
          {
            tree,
            action: 'put',
            mode: RowLock.update,
            keys: write.keys.filter(accepted),
            rows: write.rows.filter(accepted),
          },
        ];
      }),
    }));
  }
}
