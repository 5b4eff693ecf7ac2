// Row constructors, whole-row references, field selection and row comparison.

import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { FORMS } from '../../catalog/functions/forms.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { int4 } from '../../catalog/types/integer.ts';
import { any } from '../../catalog/types/pseudo.ts';
import { isRowType, RECORD_OID, type RecordField } from '../../catalog/types/record.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import { type Call, caseOf, constant, type Expr, isNull, not, type Typed } from '../algebra/expression.ts';
import { writtenAs } from '../algebra/written-form.ts';
import type { Binder } from './binder.ts';
import type { NamedColumn, Range } from './scope.ts';

export const form = (fn: string, { type, typmod, fields }: Typed, args: readonly Expr[]): Call => ({
  kind: 'call',
  fn,
  type,
  typmod,
  fields,
  args,
});

/** A row of any type, from the values of its live fields. */
export function rowOf(members: readonly NamedColumn[], type: TypeId = RECORD_OID): Expr {
  const fields = members.map(
    ({ name, value: { type, typmod, fields } }): RecordField => ({ name, type, typmod, fields }),
  );
  return form(FORMS.row, { type, fields: type === RECORD_OID ? fields : undefined }, [
    constant(any.oid, fields),
    ...members.map(({ value }) => value),
  ]);
}

export const anonymousRow = (values: readonly Expr[]): Expr =>
  rowOf(values.map((value, i) => ({ name: `f${i + 1}`, value })));

/** The values that a row constructor was given, or undefined for any other expression. */
export const membersOfRow = (expr: Expr): readonly Expr[] | undefined =>
  expr.kind === 'call' && expr.fn === FORMS.row ? expr.args.slice(1) : undefined;

/** NULL, and not a row of NULLs, where an outer join found no match. */
export function wholeRow({ alias, relation, columns, whole, rowType, scalar, presence }: Range): Expr {
  if (scalar) return scalar;
  const built = rowOf(whole ?? columns, rowType);
  const row =
    relation && alias ? writtenAs(built, (_, style) => `${quoteIdentifier(style.range?.(alias) ?? alias)}.*`) : built;
  return presence ? { ...caseOf(not(isNull(presence)), row, constant(row.type, null)), fields: row.fields } : row;
}

/** Each field of a row as an expression, or undefined if its fields are not known. */
export function fieldsOfRow({ catalog }: Binder, row: Expr): NamedColumn[] | undefined {
  const type = catalog.type(row.type);
  const described =
    (type.base ?? type).fields?.map((field) => (field.dropped ? undefined : { ...field, type: field.type.oid })) ??
    row.fields;
  const members = membersOfRow(row)?.[Symbol.iterator]();
  const source = row.kind === 'call' && row.fn === FORMS.described ? must(row.args[0]) : row;
  return described?.flatMap((field, position) => {
    if (!field) return [];
    const fieldType = { ...field, typmod: field.typmod === -1 ? undefined : field.typmod };
    return {
      name: field.name,
      value:
        members?.next().value ??
        form(FORMS.field, fieldType, [source, constant(int4.oid, position), constant(any.oid, field.name)]),
    };
  });
}

export function allFields(binder: Binder, row: Expr, location?: number): NamedColumn[] {
  const fields = fieldsOfRow(binder, row);
  if (fields) return fields;
  const message =
    row.type === RECORD_OID ? 'record type has not been registered' : `type ${binder.typeName(row)} is not composite`;
  throw new SqlError(SqlState.wrongObjectType, message, { location });
}

export function noSuchField(binder: Binder, row: Expr, name: string, location?: number): SqlError {
  if (!isRowType(binder.catalog.type(row.type))) {
    const message = `column notation .${name} applied to type ${binder.typeName(row)}, which is not a composite type`;
    return new SqlError(SqlState.wrongObjectType, message, { location });
  }
  const message =
    row.type === RECORD_OID
      ? `could not identify column "${name}" in record data type`
      : `column "${name}" not found in data type ${binder.typeName(row)}`;
  return new SqlError(SqlState.undefinedColumn, message, { location });
}

/** `IS NULL` or `IS NOT NULL`, which for a row asks it of every field. */
export function nullTest({ catalog }: Binder, value: Expr, wanted: boolean): Expr {
  if (isRowType(catalog.type(value.type)))
    return form(FORMS.rowIsNull, { type: bool.oid }, [value, constant(bool.oid, wanted)]);
  return wanted ? isNull(value) : not(isNull(value));
}
