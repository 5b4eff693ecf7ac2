// In a cluster, an UPDATE or DELETE by key goes to the row's store as one request, and not as a read and then a write.
import type { Env } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { keyColumns, liveColumns, type Table } from '../../catalog/schema/objects.ts';
import type { Fragment } from '../../catalog/schema/placement.ts';
import { RowLock, TableLock } from '../../storage/store/lock-modes.ts';
import { type Stream, wait } from '../../storage/stream.ts';
import { and, type Expr, someExpr } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { idsOf, outputOf, readsOnly } from '../algebra/walk.ts';
import { Hops } from '../growth/images.ts';
import { invertedIndexesOf } from '../inverted/definition.ts';
import { countWrites } from '../measurement/accesses.ts';
import { canShip } from '../optimizer/cost.ts';
import { Binder } from '../sql/binder.ts';
import { bindOverRow } from '../sql/stored-expression.ts';
import { referencesInto } from '../tables/foreign-keys.ts';
import { TableLayout, treeName } from '../tables/layout.ts';
import { TableWriter } from '../tables/table-writer.ts';
import { StaleCatalog } from '../transactions/stale-catalog.ts';
import { isOneFragment, isOneKey } from './bounds.ts';
import { type Edit, type Recipe, withValues } from './edit-site.ts';
import { compileKeys } from './fragment-scan.ts';
import type { Frame, Runner } from './frame.ts';
import { newPartId } from './measure.ts';
import { fragmentPruner } from './site-runner.ts';

type Modify = PlanOf<'modify'>;

/** The store evaluates it in one step, with no session. */
function isQuick(catalog: Catalog, expr: Expr): boolean {
  const takesTurns = (part: Expr) => {
    const called = part.kind === 'call' ? catalog.function(part.fn) : undefined;
    return !!called && called.kind !== 'aggregate' && !!called.waits;
  };
  return canShip(catalog, expr) && !someExpr(expr, takesTurns);
}

/** Undefined unless the statement changes one row where it lies, under a lock that its plan alone decides. */
export function partsOfEdit(catalog: Catalog, plan: Modify) {
  const { input: gather, action, sets = [] } = plan;
  const table = catalog.find(plan.table);
  if (table?.kind !== 'table' || gather.kind !== 'gather' || (action !== 'update' && action !== 'delete')) return;
  const scan = gather.input.kind === 'filter' ? gather.input.input : gather.input;
  if (scan.kind !== 'fragmentScan' || !isOneKey(scan) || !isOneFragment(gather)) return;
  const { rows, rowKey, distribution } = table.placement;
  const isPlain = !table.triggers?.length && !table.partitionOf && !table.columns.some(({ generated }) => generated);
  if (!isPlain || plan.admits || scan.storage !== rows || distribution.kind === 'replicated') return;
  const keys = [rowKey, distribution.columns, ...table.indexes.filter(({ unique }) => unique).map(keyColumns)];
  const isWhole = `${outputOf(gather).map(({ id }) => id)}` === `${plan.row.map(({ id }) => id)}`;
  if (!isWhole || keys.flat().some((number) => sets.includes(number))) return;
  const condition = and(gather.input.kind === 'filter' ? gather.input.conjuncts : []);
  const assigned = [...new Set(sets)].map((position) => ({ position, value: must(plan.values[position]) }));
  const own = idsOf(plan.row);
  const expressions = [condition, ...assigned.map(({ value }) => value)];
  if (!expressions.every((expr) => isQuick(catalog, expr) && readsOnly(expr, own))) return;
  return { table, gather, scan, condition, sets: action === 'update' ? assigned : undefined };
}

/** Whether the change of the row itself is all that there is to write or check elsewhere. */
function standsAlone(catalog: Catalog, table: Table, sets: readonly number[] | undefined): boolean {
  const { expressions, hasEntries, hasExclusions } = TableLayout.of(catalog, table);
  if (!sets) return !hasEntries && expressions.length === 0 && referencesInto(catalog, table).length === 0;
  const watched = [...table.indexes.map(keyColumns), ...table.foreignKeys.map(({ columns }) => columns)].flat();
  return (
    expressions.length + invertedIndexesOf(catalog, table).length === 0 &&
    !hasExclusions &&
    !table.placement.otherOrders &&
    !watched.some((number) => sets.includes(number))
  );
}

function validityOf(env: Env, table: Table, sets: readonly number[]): Recipe['validity'] {
  const texts = table.checks.map(({ expression }) => expression);
  const { row, expressions: checks } = bindOverRow(new Binder(env), table, texts);
  if (!checks.every((check) => isQuick(env.catalog, check))) return undefined;
  // A domain may forbid NULL, which the client's node then decides.
  const notNull = liveColumns(table).flatMap(({ number, notNull, type }) =>
    sets.includes(number) && (notNull || env.catalog.type(type).base) ? number : [],
  );
  return { columns: row.map(({ id }) => id), notNull, checks };
}

/** It emits what `compileModify` would. */
export function compileEdit(catalog: Catalog, plan: Modify): Runner {
  const { table, gather, scan, condition, sets } = must(partsOfEdit(catalog, plan));
  const { rows } = table.placement;
  const { integerKey, columns, orders } = must(TableLayout.of(catalog, table).treesAt(0)[0]).spec;
  const [prune, keysOf] = [fragmentPruner(catalog, gather), compileKeys(catalog, scan)];
  const positions = sets?.map(({ position }) => position);
  const isAlone = standsAlone(catalog, table, positions);
  const sentTo = new Set<string>();
  let made: Readonly<{ id: string; recipe: NonNullable<Edit['recipe']> }> | undefined;

  const recipeFor = ({ node, env }: Frame) => ({
    id: `${node.incarnation}:${newPartId()}`,
    recipe: {
      rows,
      tree: { integerKey, columns, orders },
      projection: scan.projection,
      columns: plan.row.map(({ id }) => id),
      condition,
      sets,
      validity: isAlone && positions ? validityOf(env, table, positions) : undefined,
      catalogVersion: catalog.version,
    },
  });

  return function* (frame): Stream {
    const { statement, node, params } = frame;
    const [[position], [key]] = [prune(frame), keysOf(frame)];
    if (position === undefined || key === undefined) return;
    made ??= recipeFor(frame);
    const { id: recipeId, recipe } = made;
    const fragment = gather.fragments[position] as Fragment;
    const { store } = fragment;
    const { transaction, snapshot, database, user, transactionTime, statementTime } = statement;
    const requestWith = (hasRecipe: boolean) => ({
      statement: statement.number,
      snapshot: Infinity,
      lock: { table: table.oid, mode: TableLock.rowExclusive, asOf: snapshot.timestamp },
      imageOf: snapshot.routesByImage ? rows : undefined,
      writes: [],
      edit: {
        recipeId,
        recipe: hasRecipe ? recipe : undefined,
        fragment: fragment.id,
        number: fragment.number,
        key,
        params,
        env: [database, user, transactionTime, statementTime] as const,
        settings: statement.settings.packed,
      },
    });
    const count = () => {
      const tree = { name: treeName(rows, fragment.id), integerKey, columns };
      countWrites(statement, [{ tree, action: 'change', mode: RowLock.update, keys: [key] }], [fragment]);
    };
    if (statement.forwards === 0) node.service(Hops).of(table.oid).requests++;
    frame.control.rowsRead++;
    const request = requestWith(!sentTo.has(store));
    sentTo.add(store);
    if (isAlone && (!sets || recipe.validity) && statement.mayCommitAt(store)) {
      const ending = yield* transaction.commitWith(store, request, frame.control);
      if (ending === 'noRow') return;
      if (ending === 'committed') {
        count();
        // The statement returns nothing, so only the number of rows is needed.
        return yield [[]];
      }
    }
    let edited = yield* wait(transaction.edit(store, request));
    while (edited === 'noRecipe') edited = yield* wait(transaction.edit(store, requestWith(true)));
    if (edited === 'noRow') return;
    if (typeof edited === 'string') throw new StaleCatalog();
    count();
    const { old, values } = edited;
    const now = sets ? withValues(old, sets, values) : null;
    yield* new TableWriter(statement, table).follow([{ old, now }], !isAlone);
    yield [old.concat(now ?? old)];
  };
}
