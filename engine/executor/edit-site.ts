// The store's end of an UPDATE or DELETE by key: it reads the row's latest version, tests it, and changes it.
import { LRUCache } from 'lru-cache';
import type { Env } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { ROW_ID } from '../../catalog/schema/placement.ts';
import { unpackSettings } from '../../catalog/settings.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import { checkStorable } from '../../storage/footprint.ts';
import { RowLock } from '../../storage/store/lock-modes.ts';
import { lookUpNow } from '../../storage/store/read.ts';
import type { Store, WriteResult } from '../../storage/store/store.ts';
import { StoreTransaction } from '../../storage/store/transaction.ts';
import type { Key, Projection, TreeSpec } from '../../storage/store/tree.ts';
import { type Task, wait } from '../../storage/stream.ts';
import type { ColumnId, Expr } from '../algebra/expression.ts';
import type { Node } from '../cluster/node.ts';
import { checkAddresses } from '../growth/store-images.ts';
import { countEdit } from '../measurement/accesses.ts';
import { treeName } from '../tables/layout.ts';
import type { StoreRequest } from '../transactions/requests.ts';
import { compileValue } from './evaluate.ts';
import type { Frame } from './frame.ts';

/** The part of an edit that is the same each time. */
export interface Recipe {
  readonly rows: number;
  readonly tree: Omit<TreeSpec, 'name'>;
  readonly projection: Projection;
  /** What the expressions call each position of the stored row. */
  readonly columns: readonly ColumnId[];
  readonly condition: Expr;
  /** Absent for a delete. */
  readonly sets?: readonly Readonly<{ position: number; value: Expr }>[];
  /** The table's constraints, over the new row. */
  readonly validity?: Readonly<{ columns: readonly ColumnId[]; notNull: readonly number[]; checks: readonly Expr[] }>;
}

export interface Edit {
  /** Unique in the cluster. */
  readonly recipeId: string;
  /** Left out unless the store has asked for it. */
  readonly recipe?: Recipe & { readonly catalogVersion: number };
  readonly fragment: number;
  /** The fragment's, if that is not its id. */
  readonly number?: number;
  readonly key: Key;
  readonly params: Row;
  readonly env: readonly [database: number, user: number, transactionTime: number, statementTime: number];
  readonly settings: string;
}

/** `values` are beside the recipe's `sets`. `isValid` is known only to a request that may not wait. */
export type Edited =
  Readonly<{ old: Row; values: Row; isValid: boolean }> | 'noRow' | 'noRecipe' | Extract<WriteResult, string>;

function compileRecipe(catalog: Catalog, recipe: Recipe) {
  const trees: TreeSpec[] = [];
  return {
    ...recipe,
    catalog,
    treeOf: (id: number) => (trees[id] ??= { ...recipe.tree, name: treeName(recipe.rows, id) }),
    matches: compileValue(catalog, recipe.condition),
    values: recipe.sets?.map(({ value }) => compileValue(catalog, value)) ?? [],
    checks: recipe.validity?.checks.map((check) => compileValue(catalog, check)) ?? [],
  };
}

type Compiled = ReturnType<typeof compileRecipe>;

/** They go with the catalog that they were compiled for. A sender whose recipe has gone sends it again. */
const recipesById = () => new LRUCache<string, Compiled>({ max: 2000 });

function frameOver({ catalog }: Compiled, edit: Edit, columns: readonly ColumnId[], row: Row): Frame {
  const [database, user, transactionTime, statementTime] = edit.env;
  const env: Env = { catalog, database, user, transactionTime, statementTime, settings: unpackSettings(edit.settings) };
  const outer: Record<number, Value> = {};
  for (let i = 0; i < columns.length; i++) outer[columns[i] as ColumnId] = row[i] ?? null;
  return { env, params: edit.params, outer } as Frame;
}

function meetsConstraints(recipe: Compiled, edit: Edit, row: Row): boolean {
  const { columns, notNull } = must(recipe.validity);
  if (notNull.some((position) => row[position] === null)) return false;
  return recipe.checks.every((check) => check(frameOver(recipe, edit, columns, row)) !== false);
}

/** Once it has joined the transaction it waits only for locks, since only those waits end with a rollback. */
export function* editRow(node: Node, store: Store, request: StoreRequest, edit: Edit): Task<Edited> {
  const { transaction, statement, imageOf, patience } = request;
  const { asOf, noWait } = must(request.lock);
  const locked = yield* store.write(request);
  if (typeof locked === 'string') return locked;
  const byId = node.snapshots.catalog.derive(recipesById);
  if (edit.recipe) {
    const { catalogVersion } = edit.recipe;
    if (node.snapshots.catalog.version < catalogVersion) {
      yield* wait(node.snapshots.catchUp({ timestamp: 0, catalogVersion, lastSplit: 0 }));
      return 'noRecipe';
    }
    byId.set(edit.recipeId, compileRecipe(node.snapshots.catalog, edit.recipe));
  }
  const recipe = byId.get(edit.recipeId);
  if (!recipe) return 'noRecipe';
  if (imageOf !== undefined) yield* checkAddresses(store.trees, imageOf, asOf, [edit.fragment]);

  countEdit(node, transaction, recipe.rows, edit);
  const { sets, projection } = recipe;
  const [tree, keys, view] = [recipe.treeOf(edit.fragment), [edit.key], { snapshot: Infinity, transaction, statement }];
  const mode = sets ? RowLock.noKeyUpdate : RowLock.update;
  const send = (action: 'reserve' | 'change', row: Row | null = null) =>
    store.write({
      transaction,
      joined: true,
      statement,
      // Whatever commits from now on is later, unless it was pending, which the read would have found.
      // The statement holds `asOf`, so the base cannot pass this during a wait for the lock.
      snapshot: Math.max(store.latestCommit, store.trees.timestamp, asOf),
      lock: request.lock,
      patience,
      writes: [{ tree, action, mode, keys, rows: [row], noWait }],
    });
  for (let id: Value | undefined; ; ) {
    const old = lookUpNow(store.trees, view, tree.name, edit.key, projection);
    if (!old) return 'noRow';
    const isPending = old instanceof StoreTransaction;
    // The row that it waited for was deleted or moved, and another has taken its key.
    if (!isPending && id !== undefined && id !== old[ROW_ID]) return 'noRow';
    if (!isPending) id = old[ROW_ID];
    const frame = isPending ? undefined : frameOver(recipe, edit, recipe.columns, old);
    if (frame && recipe.matches(frame) !== true) return 'noRow';
    const values = frame ? recipe.values.map((value) => value(frame)) : [];
    const now = isPending || !sets ? null : withValues(old, sets, values);
    if (now) checkStorable(edit.key, now);
    const refused = yield* isPending ? send('reserve') : send('change', now);
    if (typeof refused === 'string') return refused;
    if (refused[0]?.refusal.kind === 'busy') return 'busy';
    if (isPending || refused[0]?.refusal.kind === 'changed') continue;
    if (refused.length > 0) return 'noRow';
    return { old, values, isValid: !!noWait && (!now || meetsConstraints(recipe, edit, now)) };
  }
}

export function withValues(old: Row, sets: NonNullable<Recipe['sets']>, values: Row): Row {
  const now = old.slice();
  for (const [i, { position }] of sets.entries()) now[position] = values[i] ?? null;
  return now;
}
