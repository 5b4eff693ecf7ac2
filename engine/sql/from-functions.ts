// Functions in FROM, ROWS FROM (...), and their column definition lists.
import type { ColumnDef, RangeFunction } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { RECORD_OID, type RecordField } from '../../catalog/types/record.ts';
import type { Expr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { type Ast, allAs, as, itemsOf, locationOf, stringsOf, syntaxError } from './ast.ts';
import { bindCall, bindPlainCall } from './call-expressions.ts';
import { columnNameOf } from './column-names.ts';
import { bindExpression } from './expression.ts';
import type { Range, Scope } from './scope.ts';
import { resolveTypeName } from './type-names.ts';

interface Item {
  readonly node: Ast;
  readonly definitions: readonly ColumnDef[];
}

/** `unnest(a, b)` is short for `ROWS FROM (unnest(a), unnest(b))`. */
function itemsIn({ functions = [], coldeflist, ordinality }: RangeFunction): Item[] {
  const items = functions.flatMap((entry): Item[] => {
    const [node, list] = itemsOf(entry) as [Ast, Ast | undefined];
    const definitions = allAs(itemsOf(list), 'ColumnDef');
    const call = as(node, 'FuncCall');
    const spreads =
      call?.args &&
      /^(pg_catalog,)?unnest$/.test(String(stringsOf(call.funcname))) &&
      definitions.length === 0 &&
      !call.func_variadic;
    return (spreads ? must(call.args).map((arg) => ({ FuncCall: { ...call, args: [arg] } })) : [node]).map((node) => ({
      node,
      definitions,
    }));
  });
  if (!coldeflist) return items;
  if (items.length > 1) throw syntaxError('several functions cannot share a column definition list');
  if (items[0]?.definitions.length)
    throw syntaxError('multiple column definition lists are not allowed for the same function');
  if (ordinality) throw syntaxError('WITH ORDINALITY cannot be used with a column definition list');
  return [{ ...must(items[0]), definitions: allAs(coldeflist, 'ColumnDef') }];
}

function definedFields({ binder }: Scope, definitions: readonly ColumnDef[]): RecordField[] {
  return definitions.map(({ colname: name = '', typeName }, i) => {
    if (definitions.findIndex(({ colname }) => colname === name) < i)
      throw new SqlError(SqlState.duplicateColumn, `column name "${name}" specified more than once`);
    return { name, ...resolveTypeName(binder.env, must(typeName)) };
  });
}

function bindItem(scope: Scope, { node, definitions }: Item, soleAlias: string | undefined) {
  const { binder } = scope;
  const [written, location] = [as(node, 'FuncCall'), locationOf(node)];
  let call: Expr = written ? bindPlainCall(scope, written) : bindExpression(scope, node);
  // Binding it as an ordinary call raises the right error.
  const definition = call.kind === 'call' ? binder.catalog.function(call.fn) : undefined;
  if (written && (definition?.kind === 'aggregate' || definition?.window || definition?.folds))
    bindCall(scope, written);
  const type = binder.catalog.type(call.type);
  const composite = (type.base ?? type).fields?.map((field) => ({ ...field, type: field.type.oid }));
  const isAnonymous = call.type === RECORD_OID && !call.fields;
  if (definitions.length > 0 && !isAnonymous)
    throw syntaxError('a column definition list is only allowed for functions returning "record"', location);
  if (definitions.length === 0 && isAnonymous)
    throw syntaxError('a column definition list is required for functions returning "record"', location);
  if (isAnonymous) call = { ...call, fields: definedFields(scope, definitions) };

  const fields: readonly (RecordField & { dropped?: boolean })[] | undefined = composite ?? call.fields;
  const resultName = call.kind === 'call' ? binder.catalog.function(call.fn).resultName : undefined;
  const outputs = fields ?? [
    { type: call.type, typmod: call.typmod, name: resultName ?? soleAlias ?? columnNameOf(node) },
  ];
  const columns = outputs.map((output) =>
    binder.newColumn({ ...output, typmod: output.typmod === -1 ? undefined : output.typmod }, output.name),
  );
  return {
    scanned: { call, columns, spreads: fields !== undefined },
    visible: columns.filter((_, i) => !fields?.[i]?.dropped),
    rowType: composite && (type.base ?? type).oid,
    isScalar: !fields || (!composite && !isAnonymous && fields.length === 1),
  };
}

export function bindFunctions(outer: Scope, node: RangeFunction): { plan: Plan; range: Range } {
  const scope = outer.in({ name: 'functions in FROM', liftsLiterals: 'varying' });
  const written = itemsIn(node);
  const items = written.map((item) => bindItem(scope, item, written.length === 1 ? node.alias?.aliasname : undefined));
  const ordinality = node.ordinality ? scope.binder.newColumn({ type: int8.oid }, 'ordinality') : undefined;
  const columns = [...items.flatMap(({ visible }) => visible), ...(ordinality ? [ordinality] : [])];
  const sole = items.length === 1 && !ordinality ? items[0] : undefined;
  // A view depends on the columns that it reads from each function's row type.
  for (const { rowType, visible } of sole ? [] : items)
    scope.binder.observer?.functionRows(
      {},
      { rowType, columns: visible.map((value) => ({ name: must(value.name), value })) },
    );
  return {
    plan: { kind: 'functionScan', calls: items.map(({ scanned }) => scanned), ordinality },
    range: {
      alias: columnNameOf(must(written[0]).node),
      columns: columns.map((value) => ({ name: must(value.name), value })),
      rowType: sole?.rowType,
      scalar: sole?.isScalar ? columns[0] : undefined,
    },
  };
}
