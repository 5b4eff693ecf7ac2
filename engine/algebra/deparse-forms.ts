import { must } from '../../catalog/errors.ts';
import { splitDerivedId } from '../../catalog/functions/derived.ts';
import { FORMS } from '../../catalog/functions/forms.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { RECORD_OID } from '../../catalog/types/record.ts';
import { type Call, type Constant, type Expr, FALSE, sameExpr } from './expression.ts';

/** The text of a call that SQL writes with a syntax of its own, or undefined for an ordinary one. */
export function deparseForm(
  catalog: Catalog,
  call: Call,
  text: (part: Expr) => string,
  typeText: (part: Expr) => string,
): string | undefined {
  const { fn, args } = call;
  const [first, ...rest] = args as [Expr, ...Expr[]];
  const list = (parts: readonly Expr[]) => parts.map(text).join(', ');
  const subject = () => (first.kind === 'column' ? text(first) : `(${text(first)})`);
  const end = (part: Expr) => (sameExpr(part, FALSE) ? '' : text(part));
  const [derivation] = splitDerivedId(fn) ?? [];
  if (derivation) {
    const { name, schema } = catalog.function(fn);
    if (derivation !== 'VARIADIC') return `(${text(first)} ${name} ${derivation} (${list(rest)}))`;
    const passed = args.map((arg, i) => `${i === args.length - 1 ? 'VARIADIC ' : ''}${text(arg)}`);
    return `${schema === 'pg_catalog' ? '' : `${quoteIdentifier(schema)}.`}${quoteIdentifier(name)}(${passed.join(', ')})`;
  }
  switch (fn) {
    case FORMS.array:
    case FORMS.arrayOfArrays:
      return args.length > 0 ? `ARRAY[${list(args)}]` : `ARRAY[]::${typeText(call)}`;
    case FORMS.element:
      return subject() + rest.map((part) => `[${text(part)}]`).join('');
    case FORMS.slice:
      return subject() + rest.map((part, i) => (i % 2 === 0 ? `[${end(part)}:` : `${end(part)}]`)).join('');
    case FORMS.row:
      return `ROW(${list(rest)})${call.type === RECORD_OID ? '' : `::${typeText(call)}`}`;
    case FORMS.described:
      return text(first);
    case FORMS.field: {
      const name = (must(rest[1]) as Constant).value as string;
      return name === '' ? text(first) : `(${text(first)}).${quoteIdentifier(name)}`;
    }
    case FORMS.rowIsNull:
      return `(${text(first)} IS ${sameExpr(rest[0], FALSE) ? 'NOT ' : ''}NULL)`;
    default:
      return undefined;
  }
}
