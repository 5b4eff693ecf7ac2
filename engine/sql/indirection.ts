// Column references, and the subscripts and field names that may follow a value.

import type { A_Indices, ColumnRef } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { FORMS } from '../../catalog/functions/forms.ts';
import { ASSIGN_HSTORE } from '../../catalog/functions/hstore.ts';
import { ASSIGN_JSONB } from '../../catalog/functions/jsonb.ts';
import { NAME_BYTES } from '../../catalog/functions/system-types.ts';
import { checkDimensions } from '../../catalog/types/array-shape.ts';
import { hstore } from '../../catalog/types/hstore.ts';
import { int4 } from '../../catalog/types/integer.ts';
import { any } from '../../catalog/types/pseudo.ts';
import { name as nameType, text } from '../../catalog/types/text.ts';
import { constant, type Expr, FALSE, type Typed } from '../algebra/expression.ts';
import { arrayTypeOf } from './arrays.ts';
import { type Ast, allAs, as, locationOf, stringsOf, syntaxError } from './ast.ts';
import type { Binder } from './binder.ts';
import { tryUnaryFunction } from './call-expressions.ts';
import { coerce, tryCoerce } from './coerce.ts';
import { bindExpression } from './expression.ts';
import { applyOperator } from './operators.ts';
import { fieldsOfRow, form, noSuchField, wholeRow } from './rows.ts';
import { columnOf, onlyNamed, type Scope } from './scope.ts';
import { refuseGeometry } from './unbuilt.ts';

const mismatch = (message: string, location?: number) => new SqlError(SqlState.datatypeMismatch, message, { location });

export function bindColumnRef(scope: Scope, node: ColumnRef): Expr {
  const { fields = [], location } = node;
  const variable = scope.binder.variables?.named(scope, node);
  if (variable) {
    scope.binder.observer?.variable(node);
    return variable;
  }
  const path = stringsOf(fields);
  if (fields.length > 4)
    throw syntaxError(`improper qualified name (too many dotted names): ${path.join('.')}`, location);
  if (path.length < fields.length) return wholeRow(scope.requireRange(path, location));
  const name = must(path.at(-1));
  if (path.length === 1) {
    const range = scope.findColumn(name, location) ? undefined : scope.findRange(name, location);
    if (range) {
      scope.binder.observer?.wholeRow(node);
      return wholeRow(range);
    }
  } else {
    const range = scope.findRange(must(path.at(-2)), location, path.at(-3));
    // `t.f` is also `f(t)`.
    const call = range && !columnOf(range, name, location) && tryUnaryFunction(scope, name, wholeRow(range), location);
    if (call) return call;
  }
  const column = scope.requireColumn(path, location);
  scope.binder.observer?.columns(node, scope, [column]);
  return column.value;
}

/** A field's name, or a run of subscripts. */
type Step = string | A_Indices[];

function stepsOf(nodes: readonly Ast[], location?: number): Step[] {
  const steps: Step[] = [];
  for (const node of nodes) {
    const [indices, last] = [as(node, 'A_Indices'), steps.at(-1)];
    if ('A_Star' in node) throw unsupported('row expansion via "*" here', location);
    if (!indices) steps.push(must(stringsOf([node])[0]));
    else if (Array.isArray(last)) last.push(indices);
    else steps.push([indices]);
  }
  return steps;
}

const withoutDomain = (binder: Binder, value: Expr): Expr =>
  coerce(binder, value, binder.catalog.type(value.type).base?.oid ?? value.type);

const isJsonb = (binder: Binder, { type }: Typed): boolean => binder.catalog.type(type).name === 'jsonb';

/** Subscripts of `jsonb` are a path of keys and positions. */
function jsonPath(scope: Scope, indices: readonly A_Indices[]): Expr[] {
  const { binder } = scope;
  return indices.map(({ is_slice, uidx }) => {
    if (is_slice) throw mismatch('jsonb subscript does not support slices');
    const step = bindExpression(scope, must(uidx));
    const typed = tryCoerce(binder, step, text.oid, 'implicit') ?? tryCoerce(binder, step, int4.oid, 'implicit');
    if (!typed) throw mismatch(`subscript type ${binder.typeName(step)} is not supported`, locationOf(uidx));
    return typed;
  });
}

function hstoreKey(scope: Scope, [first, another]: readonly A_Indices[]): Expr {
  if (another || !first?.uidx || first.is_slice) throw unsupported('more than one subscript or a slice of an hstore');
  return coerce(scope.binder, bindExpression(scope, first.uidx), text.oid, 'assignment');
}

/** If any subscript is a slice then all are, and a lone `n` means `1:n`. */
function bindSubscripts(scope: Scope, array: Expr, indices: readonly A_Indices[], location?: number) {
  const { binder } = scope;
  const { element } = binder.catalog.type(array.type);
  refuseGeometry(binder.catalog, [array.type], `a subscript of a ${binder.typeName(array)}`, location);
  if (!element)
    throw mismatch(
      `cannot subscript type ${binder.typeName(array)} because it does not support subscripting`,
      location,
    );
  const bind = (node: Ast | undefined) => {
    const subscript = node ? tryCoerce(binder, bindExpression(scope, node), int4.oid, 'assignment') : FALSE;
    if (!subscript) throw mismatch('array subscript must have type integer', locationOf(node));
    return subscript;
  };
  const isSlice = indices.some(({ is_slice }) => is_slice);
  const args = indices.flatMap(({ is_slice, lidx, uidx }) =>
    isSlice ? [is_slice ? bind(lidx) : constant(int4.oid, 1), bind(uidx)] : bind(uidx),
  );
  checkDimensions(indices.length);
  const part = { type: isSlice ? arrayTypeOf(binder, element.oid) : element.oid, typmod: array.typmod };
  return { isSlice, args, read: form(isSlice ? FORMS.slice : FORMS.element, part, [array, ...args]) };
}

export function bindIndirection(scope: Scope, start: Expr, nodes: readonly Ast[], location?: number): Expr {
  // A name can be read as an array of its bytes.
  if (start.type === nameType.oid && as(nodes[0], 'A_Indices')) {
    const bytes: Expr = { kind: 'call', fn: NAME_BYTES.id, type: NAME_BYTES.returns, args: [start] };
    return bindIndirection(scope, bytes, nodes, location);
  }
  const { binder } = scope;
  const names = allAs(nodes, 'String');
  return stepsOf(nodes, location).reduce((value, step): Expr => {
    if (typeof step === 'string') {
      const found =
        onlyNamed(fieldsOfRow(binder, value) ?? [], step, location)?.value ??
        tryUnaryFunction(scope, step, value, location);
      if (!found) throw noSuchField(binder, value, step, location);
      binder.observer?.field(must(names.shift()), value.type, step);
      return found;
    }
    const container = withoutDomain(binder, value);
    if (container.type === hstore.oid) return applyOperator(binder, '->', [container, hstoreKey(scope, step)]);
    if (!isJsonb(binder, container)) return bindSubscripts(scope, container, step, location).read;
    const path = jsonPath(scope, step).map((key) => coerce(binder, key, text.oid, 'explicit'));
    return applyOperator(binder, '#>', [container, form(FORMS.array, { type: arrayTypeOf(binder, text.oid) }, path)]);
  }, start);
}

/** `whole` with the part that `nodes` lead to replaced, as in `SET a[1].f = value`. */
export function assignPart(
  scope: Scope,
  column: string,
  whole: Expr,
  nodes: readonly Ast[],
  value: Expr,
  location?: number,
): Expr {
  const { binder } = scope;
  const assign = (target: Expr, [step, ...rest]: readonly Step[]): Expr => {
    if (step === undefined) {
      const fitted = tryCoerce(binder, value, target.type, 'assignment', target.typmod);
      if (fitted) return fitted;
      throw mismatch(
        `assignment to a part of "${column}" requires type ${binder.typeName(target)} but expression is of type ${binder.typeName(value)}`,
        location,
      );
    }
    const container = withoutDomain(binder, target);
    const rebuilt = (fn: string, args: readonly Expr[]) =>
      coerce(binder, form(fn, container, [container, ...args]), target.type, 'assignment');
    if (typeof step === 'string') {
      const type = binder.catalog.type(container.type);
      const problem = `cannot assign to field "${step}" of column "${column}" because`;
      if (!type.fields) throw mismatch(`${problem} its type ${type.displayName} is not a composite type`, location);
      const position = type.fields.findIndex(({ name, dropped }) => name === step && !dropped);
      const field = type.fields[position];
      if (!field)
        throw new SqlError(
          SqlState.undefinedColumn,
          `${problem} there is no such column in data type ${type.displayName}`,
          { location },
        );
      const at = constant(int4.oid, position);
      const old = form(FORMS.field, { type: field.type.oid, typmod: field.typmod }, [
        container,
        at,
        constant(any.oid, step),
      ]);
      return rebuilt(FORMS.setField, [at, assign(old, rest)]);
    }

    if (container.type === hstore.oid)
      return rebuilt(ASSIGN_HSTORE, [assign(constant(text.oid, null), rest), hstoreKey(scope, step)]);
    if (isJsonb(binder, container)) return rebuilt(ASSIGN_JSONB, [assign(container, rest), ...jsonPath(scope, step)]);
    const { isSlice, args, read } = bindSubscripts(scope, container, step, location);
    return rebuilt(isSlice ? FORMS.setSlice : FORMS.setElement, [assign(read, rest), ...args]);
  };
  return assign(whole, stepsOf(nodes, location));
}
