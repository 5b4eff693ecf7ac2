import type { JoinExpr, RangeSubselect, RangeVar } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { visibleRows } from '../access/row-security.ts';
import { caseOf, conjunctsOf, constant, type Expr, isNull, not, TRUE } from '../algebra/expression.ts';
import { type JoinType, ONE_ROW, type Plan, passThrough } from '../algebra/plan.ts';
import { isLateral, outputOf } from '../algebra/walk.ts';
import { planOf, rangeNamed } from '../views/expand.ts';
import { type Ast, as, describeKind, kindOf, locationOf, stringsOf } from './ast.ts';
import type { Binder } from './binder.ts';
import { unify } from './coerce.ts';
import { bindCondition } from './conditions.ts';
import { bindFunctions } from './from-functions.ts';
import { applyOperator } from './operators.ts';
import { bindSelect } from './query.ts';
import { renamed } from './ranges.ts';
import { bindSample } from './sample.ts';
import { type NamedColumn, onlyNamed, type Range, type Scope } from './scope.ts';

export interface BoundFrom {
  readonly plan: Plan;
  readonly ranges: readonly Range[];
}

function bindRelation(scope: Scope, node: RangeVar): BoundFrom {
  const { binder } = scope;
  const rows = node.schemaname === undefined && binder.variables?.table(must(node.relname));
  if (rows) {
    const call = {
      FuncCall: { funcname: ['pg_catalog', 'unnest'].map((sval) => ({ String: { sval } })), args: [rows] },
    };
    const { plan, range } = bindFunctions(scope, { functions: [{ List: { items: [call] } }] });
    return { plan, ranges: [renamed(range, node.alias ?? { aliasname: node.relname })] };
  }
  const range = rangeNamed(binder, node);
  const plan = visibleRows(binder, range.relation, range.row, planOf(binder, range, !node.inh));
  return { plan, ranges: [renamed(range, node.alias)] };
}

function bindWithQuery(
  { withQueries }: Scope,
  { schemaname, relname = '', alias, location }: RangeVar,
): BoundFrom | undefined {
  const found = schemaname === undefined ? withQueries?.(relname)?.(location) : undefined;
  if (!found) return undefined;
  const columns = found.columns.map(({ name, column, origin }) => ({ name, value: column, origin }));
  return { plan: found.plan, ranges: [renamed({ alias: relname, columns, hidden: found.hidden }, alias)] };
}

function bindDerivedTable(scope: Scope, { subquery, alias, lateral }: RangeSubselect): BoundFrom {
  const { plan, columns } = bindSelect((lateral ? scope : scope.seeing([])).nested(), must(as(subquery, 'SelectStmt')));
  return {
    plan,
    ranges: [renamed({ columns: columns.map(({ name, column, origin }) => ({ name, value: column, origin })) }, alias)],
  };
}

function checkAliases(left: readonly Range[], right: readonly Range[]): void {
  for (const { alias, relation } of right) {
    // Tables of one name from two schemas may stand together.
    const clashes = (other: Range) =>
      other.alias === alias &&
      !(relation && other.relation?.name === alias && relation.name === alias && other.relation !== relation);
    if (alias !== undefined && left.some(clashes))
      throw new SqlError(SqlState.duplicateAlias, `table name "${alias}" specified more than once`);
  }
}

/** The conditions of USING, and the columns of the join: the merged ones first. */
function mergeColumns(binder: Binder, node: JoinExpr, left: NamedColumn[], right: NamedColumn[]) {
  const names = node.isNatural
    ? left.map(({ name }) => name).filter((name) => right.some((column) => column.name === name))
    : stringsOf(node.usingClause);
  const conjuncts: Expr[] = [];
  const merged = names.map((name, i): NamedColumn => {
    if (names.indexOf(name) < i)
      throw new SqlError(SqlState.duplicateColumn, `column name "${name}" appears more than once in USING clause`);
    const pair = [left, right].map((columns) => {
      const column = onlyNamed(columns, name);
      if (column) return column.value;
      throw new SqlError(
        SqlState.undefinedColumn,
        `column "${name}" specified in USING clause does not exist in ${columns === left ? 'left' : 'right'} table`,
      );
    });
    conjuncts.push(applyOperator(binder, '=', pair));
    const unified = unify(binder, pair, 'JOIN/USING');
    return {
      name,
      value:
        node.jointype === 'JOIN_FULL'
          ? { kind: 'coalesce', ...unified }
          : must(unified.args[node.jointype === 'JOIN_RIGHT' ? 1 : 0]),
    };
  });
  return {
    conjuncts,
    merged,
    columns: [...merged, ...[...left, ...right].filter(({ name }) => !names.includes(name))],
  };
}

const JOIN_TYPES: Readonly<Record<string, JoinType>> = {
  JOIN_INNER: 'inner',
  JOIN_LEFT: 'left',
  JOIN_RIGHT: 'left',
  JOIN_FULL: 'full',
};

/** Gives each range of an outer join's nullable side its `presence`. A table's row id serves as it is. */
function nullable({ binder, level }: Scope, { plan, ranges }: BoundFrom): BoundFrom {
  const marker = binder.newColumn(TRUE);
  level.columns.add(marker.id);
  const marked = ranges.map((range) => {
    const rowId = range.relation?.kind === 'table' ? range.row?.[0] : undefined;
    if (range.presence || range.alias === undefined) return range;
    const presence = rowId ?? marker;
    const orNull = (value: Expr) =>
      value.kind === 'const' ? caseOf(not(isNull(presence)), value, constant(value.type, null)) : value;
    return { ...range, presence, hidden: range.hidden?.map((column) => ({ ...column, value: orNull(column.value) })) };
  });
  if (!marked.some(({ presence }) => presence === marker)) return { plan, ranges: marked };
  const columns = [...outputOf(plan).map(passThrough), { column: marker, value: TRUE }];
  return { plan: { kind: 'project', input: plan, columns }, ranges: marked };
}

function bindJoin(scope: Scope, node: JoinExpr): BoundFrom {
  const side = (from: BoundFrom, nullableIn: string) =>
    node.jointype === nullableIn || node.jointype === 'JOIN_FULL' ? nullable(scope, from) : from;
  const left = side(bindItem(scope, must(node.larg)), 'JOIN_RIGHT');
  const right = side(bindItem(scope.seeing([...scope.ranges, ...left.ranges]), must(node.rarg)), 'JOIN_LEFT');
  checkAliases(left.ranges, right.ranges);
  const flipped = node.jointype === 'JOIN_RIGHT';
  if ((flipped || node.jointype === 'JOIN_FULL') && isLateral(left.plan, right.plan)) {
    throw new SqlError(
      SqlState.invalidColumnReference,
      'the combining JOIN type must be INNER or LEFT for a LATERAL reference',
    );
  }
  const inside = [...left.ranges, ...right.ranges];
  const using = mergeColumns(
    scope.binder,
    node,
    scope.seeing(left.ranges).visibleColumns,
    scope.seeing(right.ranges).visibleColumns,
  );
  const on = scope.seeing(inside).in({ name: 'JOIN conditions', liftsLiterals: true });
  const conjuncts = node.quals ? conjunctsOf(bindCondition(on, node.quals, 'JOIN/ON')) : using.conjuncts;
  const [first, second] = flipped ? [right, left] : [left, right];
  const plan: Plan = {
    kind: 'join',
    type: must(JOIN_TYPES[node.jointype ?? 'JOIN_INNER']),
    left: first.plan,
    right: second.plan,
    conjuncts,
  };
  const joined = renamed({ columns: using.columns }, node.alias);
  if (node.alias) return { plan, ranges: [{ ...joined, sources: inside.flatMap(({ sources }) => sources ?? []) }] };
  if (node.join_using_alias) {
    const merged = { alias: node.join_using_alias.aliasname, columns: using.merged };
    checkAliases(inside, [merged]);
    inside.push(merged);
  }
  return {
    plan,
    ranges: [
      ...inside.flatMap((range) => (range.alias === undefined ? [] : { ...range, qualifiedOnly: true })),
      joined,
    ],
  };
}

const lockable = ({ plan, ranges }: BoundFrom): BoundFrom => ({
  plan,
  ranges: ranges.map((range) => ({ ...range, sources: [plan] })),
});

/** `scope` sees the items to the left, for those that may refer to them. */
function bindItem(scope: Scope, node: Ast): BoundFrom {
  let item: BoundFrom;
  if ('RangeVar' in node) item = bindWithQuery(scope, node.RangeVar) ?? lockable(bindRelation(scope, node.RangeVar));
  else if ('RangeSubselect' in node) item = lockable(bindDerivedTable(scope, node.RangeSubselect));
  else if ('RangeFunction' in node) {
    const { plan, range } = bindFunctions(scope, node.RangeFunction);
    item = { plan, ranges: [renamed(range, node.RangeFunction.alias)] };
    scope.binder.observer?.functionRows(node.RangeFunction, must(item.ranges[0]));
  } else if ('RangeTableSample' in node)
    return bindSample(scope, node.RangeTableSample, bindItem(scope, must(node.RangeTableSample.relation)));
  else if ('JoinExpr' in node) return bindJoin(scope, node.JoinExpr);
  else throw unsupported(describeKind(kindOf(node)), locationOf(node));
  for (const { id } of outputOf(item.plan)) scope.level.columns.add(id);
  scope.level.items.push(...item.ranges);
  return item;
}

/** Joins the items of a FROM list, after `first` if there is one. */
export function bindFrom(scope: Scope, nodes: readonly Ast[] = [], first?: BoundFrom): BoundFrom {
  let from = first;
  for (const node of nodes) {
    const item = bindItem(scope.seeing(from?.ranges ?? []), node);
    checkAliases(from?.ranges ?? [], item.ranges);
    from = from ? { plan: crossJoin(from.plan, item.plan), ranges: [...from.ranges, ...item.ranges] } : item;
  }
  return from ?? { plan: ONE_ROW, ranges: [] };
}

export const crossJoin = (left: Plan, right: Plan): Plan =>
  left === ONE_ROW ? right : { kind: 'join', type: 'inner', left, right, conjuncts: [] };
