// Puts a statement's missing set in the terms that the analysis takes.
import { must, SqlError } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { columnAt, type ForeignTable, type Table } from '../../catalog/schema/objects.ts';
import { orderOf, type Row, type Value } from '../../catalog/types/type.ts';
import { type ColumnId, conjunctsOf, type Expr } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { replaceIn } from '../algebra/walk.ts';
import { compileValue } from '../executor/evaluate.ts';
import { Frame } from '../executor/frame.ts';
import { canShip } from '../optimizer/cost.ts';
import type { Statement } from '../session/statement.ts';
import { pieceOf, wrapperOf } from '../sources/wrapper.ts';
import { Binder } from '../sql/binder.ts';
import { bindOverRow } from '../sql/stored-expression.ts';
import { ordersOf, router } from '../tables/keys.ts';
import { type Signs, signsOf } from './facts.ts';
import { type Missing, storePiece } from './missing.ts';
import { isIncomplete, isRoutine, type Stored } from './profile.ts';
import type { Model, Situation } from './rules.ts';
import type { Extent, Gap } from './zones.ts';

type ReasonFor = (piece: string) => string | undefined;

const nameOf = (catalog: Catalog, table: Stored): string => `${catalog.find(table.parent)?.name}.${table.name}`;

function extentOf(catalog: Catalog, table: Table, position: number): Gap['within'] {
  const { distribution, fragments } = table.placement;
  if (fragments.length === 1 || distribution.kind === 'round_robin' || distribution.columns.length === 0)
    return undefined;
  const columns = distribution.kind === 'hash' ? distribution.columns : distribution.columns.slice(0, 1);
  const types = columns.map((number) => columnAt(table, number).type);
  const route = router(distribution, ordersOf(catalog, types), fragments.length);
  const { compare, identity, key } = orderOf(catalog.type(must(types[0])));
  const bounds = 'bounds' in distribution ? distribution.bounds : [];
  const value = distribution.kind === 'list' ? bounds[position] : undefined;
  const extent: Extent = {
    key: JSON.stringify([distribution.kind, fragments.length, position, bounds.map((bound) => key(bound))]),
    admits: (values) => route(values) === position,
    only: identity ? undefined : value,
    range:
      distribution.kind === 'range'
        ? { lower: bounds[position - 1], upper: bounds[position], compare }
        : value === undefined
          ? undefined
          : { lower: value, upper: value, closed: true, compare },
  };
  return { extent, columns, alone: true };
}

function fragmentGaps(catalog: Catalog, table: Table, reasonFor: ReasonFor): Gap[] {
  const { distribution, fragments } = table.placement;
  const gaps = fragments.flatMap(({ id, number = id, store }, position) => {
    const piece = storePiece(store);
    const reason = reasonFor(piece);
    const description = `fragment ${number} of table ${nameOf(catalog, table)}, ${reason}`;
    return reason === undefined ? [] : { piece, description, within: extentOf(catalog, table, position) };
  });
  return distribution.kind === 'replicated' && gaps.length < fragments.length ? [] : gaps;
}

function sourceGaps(catalog: Catalog, table: ForeignTable, { files }: Missing, reasonFor: ReasonFor): Gap[] {
  const server = catalog.get(table.server, 'server');
  if (!wrapperOf(server).files) {
    const reason = reasonFor(server.name);
    return reason === undefined ? [] : [{ piece: server.name, description: `server ${server.name}: ${reason}` }];
  }
  const all = files.get(server.oid) ?? [];
  const column = server.files && table.columns.find(({ remoteName, dropped }) => remoteName === undefined && !dropped);
  const present = new Set(all.flatMap((file) => (reasonFor(pieceOf(file)) === undefined ? file.source : [])));
  return all.flatMap((file) => {
    const [piece, { source }] = [pieceOf(file), file];
    const reason = reasonFor(piece);
    const extent: Extent = { key: source, only: source, admits: ([value]) => value === source };
    const within = column && { extent, columns: [column.number], alone: !present.has(source) };
    return reason === undefined ? [] : { piece, description: `file ${piece}: ${reason}`, within };
  });
}

export interface Circumstances {
  readonly missing: Missing;
  /** What the statements inside functions have done without. */
  readonly inRoutines: readonly Gap[];
  /** Takes every piece for missing, to learn which the statement needs. */
  readonly all?: boolean;
}

export function situationOf(statement: Statement, params: Row, { missing, inRoutines, all }: Circumstances): Situation {
  const { catalog, settings } = statement;
  const frame = Frame.of(statement, params);
  const reasonFor: ReasonFor = (piece) => (all ? '' : missing.pieces.get(piece));
  const gaps = new Map<PlanOf<'scan'>, Gap[]>();
  const compiled = new Map<Expr, (frame: Frame) => Value>();

  function evaluate(expr: Expr, value: Value = null): Value | undefined {
    if (!canShip(catalog, expr)) return undefined;
    const standIn = (part: Expr) =>
      part.kind === 'column' ? { ...part, id: 0 } : part.kind === 'let' ? inlined(part) : undefined;
    const inlined = ({ column, args: [bound, body] }: Expr & { kind: 'let' }): Expr =>
      replaceIn(
        replaceIn(body, (part) => (part.kind === 'column' && part.id === column.id ? bound : undefined)),
        standIn,
      );
    try {
      const run = compiled.get(expr) ?? compileValue(catalog, replaceIn(expr, standIn));
      compiled.set(expr, run);
      frame.outer[0] = value;
      return run(frame);
    } catch (error) {
      if (error instanceof SqlError || error instanceof SyntaxError) return undefined;
      throw error;
    }
  }

  function gapsOf(scan: PlanOf<'scan'>): Gap[] {
    const table = catalog.find(scan.relation);
    if (table?.kind !== 'table' && table?.kind !== 'foreignTable') return [];
    const lost =
      table.kind === 'table' ? fragmentGaps(catalog, table, reasonFor) : sourceGaps(catalog, table, missing, reasonFor);
    const description = `table ${nameOf(catalog, table)} is declared incomplete`;
    return isIncomplete(table) ? [...lost, { piece: description, description }] : lost;
  }

  function signsIn(scan: PlanOf<'scan'>): Map<ColumnId, Signs> {
    const table = catalog.find(scan.relation);
    const checks = table?.kind === 'table' ? table.checks.filter(({ notValid }) => !notValid) : [];
    if (table?.kind !== 'table' || checks.length === 0) return new Map();
    const { row, expressions } = bindOverRow(
      new Binder(statement),
      table,
      checks.map(({ expression }) => expression),
    );
    const facts = expressions.flatMap(conjunctsOf);
    // A check passes when it is NULL, so one column's says nothing of another that it is compared with.
    const simple = facts.filter((fact) => fact.kind === 'compare' && fact.op !== '=');
    return new Map(
      scan.columns.flatMap(({ column, number }) =>
        row[number] ? [[column.id, signsOf({ catalog, evaluate }, simple, new Map(), row[number])]] : [],
      ),
    );
  }

  return {
    catalog,
    model: all ? 'partition' : (settings.text('skerry.partial_model') as Model),
    evaluate,
    signsIn,
    gapsOf: (scan) => must((gaps.has(scan) ? gaps : gaps.set(scan, gapsOf(scan))).get(scan)),
    gapsIn: (fn) => (inRoutines.length > 0 && isRoutine(catalog, fn) ? inRoutines : []),
  };
}
