import { andThen, type MaybePromise } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import type { Fragment, StoreId } from '../../catalog/schema/placement.ts';
import type { Row } from '../../catalog/types/type.ts';
import { RowLock, TableLock } from '../../storage/store/lock-modes.ts';
import type { Key, Timestamp, TreeSpec } from '../../storage/store/tree.ts';
import { onlyLocks, type Refusal, type RefusedKey, type TreeWrite } from '../../storage/store/write.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { countWrites } from '../measurement/accesses.ts';
import type { Statement } from '../session/statement.ts';
import { type Address, storageOfTree, treeName } from './layout.ts';

/** Where a row has gone if it is now in another partition, to which no one can follow it. No real row lacks an id. */
export const ANOTHER_PARTITION: Row = [null];

interface Group<Tag> {
  readonly write: TreeWrite & { keys: Key[]; rows: (Row | null)[]; movedTo?: (Row | null)[] };
  readonly tags: Tag[];
  readonly fragment: Fragment;
}

export interface SendOptions {
  /** Rows that changed after this are refused. The statement's snapshot by default. */
  readonly snapshot?: Timestamp;
  /** The number to write under. The statement's own by default. */
  readonly statement?: number;
}

type Answer = readonly RefusedKey[];

function sendAll(
  requests: readonly [StoreId, TreeWrite[]][],
  send: (store: StoreId, writes: TreeWrite[]) => MaybePromise<Answer>,
): MaybePromise<Answer[]> {
  const only = requests.length === 1 ? requests[0] : undefined;
  if (only) return andThen(send(only[0], only[1]), (answer) => [answer]);
  // With several under way, one that throws must not leave the others' failures unhandled.
  return requests.length === 0 ? [] : Promise.all(requests.map(async ([store, writes]) => send(store, writes)));
}

/** Writes and locks on one table, sent as one request to each store. A tag tells the caller which were refused. */
export class WriteSet<Tag> {
  readonly #byStore = new Map<StoreId, Group<Tag>[]>();
  #writes = false;

  constructor(
    private readonly table: Table,
    private readonly noWait = false,
  ) {}

  /** A store does a tree's actions in the order in which each was first added. */
  add(
    tag: Tag,
    { fragment, tree, key }: Address,
    action: TreeWrite['action'],
    mode: RowLock,
    row: Row | null = null,
    movedTo?: Row,
  ): void {
    const group = this.#groupFor(fragment, tree, action, mode);
    if (movedTo) {
      group.write.movedTo ??= [];
      group.write.movedTo[group.tags.length] = movedTo;
    }
    group.write.keys.push(key);
    group.write.rows.push(row);
    group.tags.push(tag);
  }

  #groupFor(fragment: Fragment, tree: TreeSpec, action: TreeWrite['action'], mode: RowLock): Group<Tag> {
    const { store } = fragment;
    const groups = this.#byStore.get(store);
    for (const group of groups ?? [])
      if (group.write.tree === tree && group.write.action === action && group.write.mode === mode) return group;
    const group: Group<Tag> = {
      write: { tree, action, mode, keys: [], rows: [], noWait: this.noWait },
      tags: [],
      fragment,
    };
    if (groups) groups.push(group);
    else this.#byStore.set(store, [group]);
    this.#writes ||= !onlyLocks(group.write);
    return group;
  }

  *send(statement: Statement, options: SendOptions = {}): Task<[Tag, Refusal][]> {
    const mode = this.#writes ? TableLock.rowExclusive : TableLock.rowShare;
    const lock = { table: this.table.oid, mode, asOf: statement.snapshot.timestamp };
    const { snapshot = statement.snapshot.timestamp, statement: number = statement.number } = options;
    const { transaction } = statement;
    const send = (store: StoreId, writes: TreeWrite[]) =>
      transaction.write(store, { statement: number, snapshot, lock, writes });
    for (const groups of this.#byStore.values()) countWrites(statement, groups);
    const sent: Group<Tag>[][] = [];
    const answers: Answer[] = [];
    for (const round of this.#byStore.size > 1 ? this.#rounds() : [this.#byStore]) {
      const requests: [StoreId, TreeWrite[]][] = [];
      for (const [store, groups] of round) requests.push([store, groups.map(({ write }) => write)]);
      // The last round has the rows, whose own refusals are reported first.
      sent.unshift(...round.values());
      const answering = sendAll(requests, send);
      answers.unshift(...(answering instanceof Promise ? yield* wait(answering) : answering));
    }
    if (this.#writes && this.table.placement.distribution.kind === 'replicated') {
      yield* wait(sendAll(this.#mirror(sent[0] ?? [], answers[0] ?? []), send));
    }
    if (answers.every((refused) => refused.length === 0)) return [];
    if (answers.flat().some((refusal) => refusal.kind === 'changed' && refusal.row?.[0] === null))
      throw new SqlError(
        SqlState.serializationFailure,
        'the row was moved to another partition by a concurrent update',
      );
    return answers.flatMap((refused, i) =>
      refused.map((key): [Tag, Refusal] => [sent[i]?.[key.write]?.tags[key.index] as Tag, key]),
    );
  }

  /**
   * Each index's guards go in a round of their own, before the rest. Sent all at once, two rows with the same keys
   * could each win at another store, and deadlock where one should simply be a duplicate.
   */
  #rounds(): Map<StoreId, Group<Tag>[]>[] {
    const guards = Object.values(this.table.placement.indexes).flatMap(({ guard }) => guard ?? []);
    if (guards.length === 0) return [this.#byStore];
    const rounds = [...guards, undefined].map(() => new Map<StoreId, Group<Tag>[]>());
    for (const [store, groups] of this.#byStore) {
      for (const group of groups) {
        const round = rounds.at(guards.indexOf(storageOfTree(group.write.tree.name)));
        round?.set(store, [...(round.get(store) ?? []), group]);
      }
    }
    return rounds;
  }

  /** What the first fragment of a replicated table accepted, as writes to each of the others. */
  #mirror(groups: readonly Group<Tag>[], refused: readonly RefusedKey[]): [StoreId, TreeWrite[]][] {
    const skipped = new Set(refused.map(({ write, index }) => `${write}:${index}`));
    return this.table.placement.fragments.slice(1).map(({ id, store }) => [
      store,
      groups.flatMap(({ write }, number): TreeWrite[] => {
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
    ]);
  }
}
