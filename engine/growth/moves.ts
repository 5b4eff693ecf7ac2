// skerry.move_fragment, rebalance and drain, and ALTER TABLE ... SET of the options that place a table.
import { invalidParameter, must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Oid, Table } from '../../catalog/schema/objects.ts';
import { type Fragment, fragmentNumber, type NodeName } from '../../catalog/schema/placement.ts';
import { int4 } from '../../catalog/types/integer.ts';
import { regclass } from '../../catalog/types/reg.ts';
import { text } from '../../catalog/types/text.ts';
import { type Task, wait } from '../../storage/stream.ts';
import type { NodeRecord } from '../cluster/cluster-map.ts';
import { update } from '../cluster/coordinator.ts';
import { parseParity } from '../cluster/parity/option.ts';
import { awaitStoresInPlace } from '../cluster/replication/placement.ts';
import { parityOf } from '../cluster/replication/store-record.ts';
import { replaceObject } from '../commands/catalog-changes.ts';
import { checkStorageOptions, nodesNamed, placementOf, spreadOf } from '../commands/storage-options.ts';
import { skerryProcedure } from '../routines/builtin-procedures.ts';
import { runAsSystem } from '../session/bootstrap.ts';
import type { Statement } from '../session/statement.ts';
import { StaleCatalog } from '../transactions/stale-catalog.ts';
import {
  fragmentMaker,
  type Group,
  groupOf,
  groupsOf,
  homeOf,
  refreshRowCounts,
  rowsIn,
  spreadOfGroup,
  withFragments,
} from './groups.ts';
import { type Relocation, relocate } from './relocate.ts';

type Options = Table['options'];

export function requireTable({ catalog }: Statement, oid: Oid): Table {
  const found = catalog.find(oid);
  if (found?.kind === 'table') return found;
  throw new SqlError(SqlState.wrongObjectType, `"${found?.name ?? oid}" is not a table that Skerry stores`);
}

function requireNode({ node }: Statement, name: NodeName): void {
  if (!node.map.nodes.has(name)) throw invalidParameter(`there is no node "${name}"`);
}

/** Each move is a transaction of its own, which the caller's earlier writes could block for ever. */
function requireNoWrites({ transaction }: Statement, name: string): void {
  if (transaction.stores.size > 0)
    throw new SqlError(SqlState.activeSqlTransaction, `skerry.${name} cannot run in a transaction that has written`);
}

export function* moveFragment(
  statement: Statement,
  table: Table,
  number: number,
  target: NodeName,
  maxAttempts?: number,
): Task<void> {
  const group = groupOf(statement.catalog, table);
  const { fragments } = table.placement;
  const { nodes, storeAt } = spreadOfGroup(statement.node, group);
  const moving = fragments.find((fragment) => fragmentNumber(fragment) === number);
  if (!moving) throw invalidParameter(`table "${table.name}" has no fragment ${number}`);
  if (!nodes.includes(target)) throw invalidParameter(`table "${table.name}" may only be on ${nodes.join(', ')}`);
  const store = storeAt(nodes.indexOf(target));
  if (store === moving.store) return;
  const next = fragments.map((fragment) => (fragment === moving ? fragmentMaker(group)(number, store) : fragment));
  yield* relocate(statement, yield* withFragments(statement, group, next), 'move', maxAttempts);
}

skerryProcedure('move_fragment', [regclass, int4, text], function* (oid, number, target, statement) {
  const table = requireTable(statement, oid);
  requireNode(statement, target);
  if (table.placement.distribution.kind === 'replicated')
    throw invalidParameter(`table "${table.name}" is replicated, and is already on each of its nodes`);
  yield* moveFragment(statement, table, number, target);
});

/** The node for each fragment: as even as can be, moving as few as can be. `load` is the rows on each node. */
function balance(statement: Statement, group: Group, load: Map<NodeName, number>): NodeName[] {
  const { node } = statement;
  const { fragments } = group[0].placement;
  const { nodes } = spreadOfGroup(node, group);
  const homes = fragments.map(({ store }) => homeOf(store));
  const held = (name: NodeName) => (nodes.includes(name) ? homes.filter((home) => home === name).length : Infinity);
  const loadOf = (name: NodeName) => load.get(name) ?? 0;
  for (const [position, fragment] of [...fragments.entries()].reverse()) {
    const from = must(homes[position]);
    const to = must(nodes.toSorted((a, b) => held(a) - held(b) || loadOf(a) - loadOf(b))[0]);
    const rows = rowsOfGroup(statement, group, fragment);
    const surplus = held(from) - held(to);
    const isFullest = nodes.every((name) => held(name) <= held(from));
    // Where the count cannot be evened further, a fragment moves only if that evens the rows.
    if (surplus < 1 || !isFullest || (surplus === 1 && (rows === 0 || loadOf(from) - loadOf(to) <= 1.5 * rows)))
      continue;
    homes[position] = to;
    load.set(from, loadOf(from) - rows).set(to, loadOf(to) + rows);
  }
  return homes;
}

const rowsOfGroup = ({ node }: Statement, group: Group, fragment: Fragment): number =>
  group.reduce((sum, table) => sum + rowsIn(node, table, fragment), 0);

/** One step towards an even spread, or none if there is one. */
function nextMove(statement: Statement): (() => Task<void>) | undefined {
  const groups = statement.catalog.derive(groupsOf);
  const load = new Map<NodeName, number>();
  for (const group of groups) {
    for (const fragment of group[0].placement.fragments)
      load.set(
        homeOf(fragment.store),
        (load.get(homeOf(fragment.store)) ?? 0) + rowsOfGroup(statement, group, fragment),
      );
  }
  for (const group of groups) {
    const [table] = group;
    const { fragments, distribution } = table.placement;
    const { nodes, storeAt } = spreadOfGroup(statement.node, group);
    if (distribution.kind === 'replicated') {
      if (String(fragments.map(({ store }) => store)) === String(nodes.map((_, i) => storeAt(i)))) continue;
      return () => placeAfresh(statement, group, table.options, table.options);
    }
    const homes = balance(statement, group, new Map(load));
    const position = fragments.findIndex(({ store }, i) => store !== storeAt(nodes.indexOf(must(homes[i]))));
    const fragment = fragments[position];
    if (fragment) return () => moveFragment(statement, table, fragmentNumber(fragment), must(homes[position]));
  }
  return undefined;
}

function* rebalance(caller: Statement): Task<void> {
  const { node } = caller;
  const down = node.map.workingNodes().find((name) => !node.peers.isUp(name));
  if (down !== undefined) {
    const hint = 'Start it, or drain it if it is gone for good.';
    throw new SqlError(SqlState.objectNotInPrerequisiteState, `cannot rebalance while node ${down} is down`, { hint });
  }
  for (let moved = true; moved; ) {
    yield* wait(refreshRowCounts(node));
    const step = function* (statement: Statement) {
      const move = nextMove(statement);
      if (move) yield* move();
      return move !== undefined;
    };
    const done = runAsSystem(node, step, undefined, caller.session.control);
    moved = yield* wait(done.catch((error) => error instanceof StaleCatalog || Promise.reject(error)));
  }
}

skerryProcedure('rebalance', [], function* (statement) {
  requireNoWrites(statement, 'rebalance');
  yield* rebalance(statement);
});

function* setDraining({ node }: Statement, name: NodeName, draining: boolean): Task<void> {
  yield* wait(update<NodeRecord>(node.options.coordinator, `nodes/${name}`, (record) => ({ ...record, draining })));
  while (node.map.nodes.get(name)?.draining !== draining) yield node.map.changed.next();
  yield* awaitStoresInPlace(node);
}

// Each of its stores finds a stand-in, which is copied to and takes over as after a loss, but with no gap.
skerryProcedure('drain', [text], function* (name, statement) {
  const { map, peers } = statement.node;
  requireNode(statement, name);
  requireNoWrites(statement, 'drain');
  const rest = map.workingNodes().filter((other) => other !== name);
  if (!rest.some((other) => peers.isUp(other))) throw invalidParameter(`node ${name} is the only one that is up`);
  for (const table of statement.catalog.all('table')) {
    const hint = 'Change that with ALTER TABLE ... SET first.';
    if (nodesNamed({ ...statement.node.options.tableDefaults, ...table.options })?.includes(name))
      throw invalidParameter(`table "${table.name}" names node ${name} in its option nodes`, { hint });
    if (Number(table.options.copies ?? 0) > rest.length)
      throw invalidParameter(
        `table "${table.name}" has ${table.options.copies} copies, and ${rest.length} nodes would be left`,
        { hint },
      );
    const { parity } = table.options;
    if (parity && parseParity(parity).nodes > rest.length)
      throw invalidParameter(`table "${table.name}" has parity ${parity}, and ${rest.length} nodes would be left`, {
        hint,
      });
  }
  yield* setDraining(statement, name, true);
  const [stuck] =
    [...map.stores].find(([, record]) => [...record.inSync, ...parityOf(record).inSync].includes(name)) ?? [];
  if (stuck !== undefined)
    throw new SqlError(
      SqlState.systemError,
      `store ${stuck} cannot leave node ${name} while a node that it needs is down`,
    );
});

skerryProcedure('undrain', [text], function* (name, statement) {
  requireNode(statement, name);
  requireNoWrites(statement, 'undrain');
  yield* setDraining(statement, name, false);
});

/** Rewrites a group's first table, and those colocated with it. What it has grown to is kept unless told otherwise. */
export function* placeAfresh(
  statement: Statement,
  [old, ...others]: Group,
  options: Options,
  before: Options,
  maxAttempts?: number,
): Task<void> {
  const { distribution, fragments } = old.placement;
  const keepsShape = ['distribution', 'fragments', 'bounds', 'colocate_with'].every(
    (name) => options[name] === before[name],
  );
  const grown = keepsShape ? { distribution, count: fragments.length } : undefined;
  const placement = yield* placementOf(statement, { ...old, options }, undefined, { grown });
  const relocations: Relocation[] = [{ old, next: { ...old, options, placement } }];
  const moved = String(placement.fragments.map(({ store }) => store)) !== String(fragments.map(({ store }) => store));
  for (const other of others) {
    if (placement.distribution.kind !== distribution.kind || (!keepsShape && 'bounds' in distribution))
      throw invalidParameter(`table "${other.name}" is colocated with "${old.name}"`, {
        hint: 'Reset its option colocate_with first.',
      });
    // Even when it stays where it is, its trees must go by the same fragment ids.
    if (!moved && placement.fragments.every(({ id }, i) => id === fragments[i]?.id)) continue;
    const beside = {
      distribution: other.placement.distribution,
      fragments: placement.fragments,
      colocation: placement.colocation ?? old.oid,
    };
    relocations.push({
      old: other,
      next: { ...other, placement: yield* placementOf(statement, other, undefined, { beside }) },
    });
  }
  yield* relocate(statement, relocations, 'alter', maxAttempts);
}

const PLACING = ['distribution', 'fragments', 'bounds', 'copies', 'parity', 'nodes', 'colocate_with', 'cluster_by'];

/** Copies and parity take each other's place, so setting one resets the other. */
function withOneRedundancy(options: Options, before: Options): Options {
  const { copies, parity, ...rest } = options;
  if (copies === undefined || !parity) return options;
  if (copies === before.copies) return { ...rest, parity };
  return parity === before.parity ? { ...rest, copies } : options;
}

export function* setStorageOptions(statement: Statement, table: Table, wanted: Options): Task<void> {
  const options = withOneRedundancy(wanted, table.options);
  checkStorageOptions(options);
  const changed = PLACING.filter((name) => options[name] !== table.options[name]);
  if (changed.length === 0) return yield* replaceObject(statement, { ...table, options });
  spreadOf(statement.node, options, true);
  const group = groupOf(statement.catalog, table);
  if (group[0].oid === table.oid) return yield* placeAfresh(statement, group, options, table.options);
  if (options.colocate_with !== undefined && changed.some((name) => ['copies', 'parity', 'nodes'].includes(name)))
    throw invalidParameter(`table "${table.name}" is colocated with "${group[0].name}"`, {
      hint: 'Alter that table instead.',
    });
  yield* placeAfresh(statement, [table], options, table.options);
}
