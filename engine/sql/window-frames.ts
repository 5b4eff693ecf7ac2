// ROWS, RANGE and GROUPS.

import type { WindowDef } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { FORMS } from '../../catalog/functions/forms.ts';
import { ownEntry } from '../../catalog/own-entry.ts';
import { int8, isIntegerType } from '../../catalog/types/integer.ts';
import { builtinTypeNamed } from '../../catalog/types/type.ts';
import type { Expr } from '../algebra/expression.ts';
import { readsAny } from '../algebra/walk.ts';
import { DEFAULT_FRAME, type FrameEdge, type OrderKey, type WindowFrame } from '../algebra/window.ts';
import { type Ast, locationOf } from './ast.ts';
import { coerceArgument, tryCoerce } from './coerce.ts';
import { bindExpression } from './expression.ts';
import { form } from './rows.ts';
import type { Scope } from './scope.ts';
import { bindTemplate } from './template.ts';

/** The bits of the parser's `frameOptions`. The bit of each end's kind is one above that of the start's. */
const OPTIONS = { explicit: 0x1, rows: 0x4, groups: 0x8, current: 0x200, preceding: 0x800, following: 0x2000 };
const EXCLUSIONS = [
  [0x8000, 'current row'],
  [0x10000, 'group'],
  [0x20000, 'ties'],
] as const;

export const hasFrame = ({ frameOptions = 0 }: WindowDef): boolean => (frameOptions & OPTIONS.explicit) !== 0;

/** A time of day must not wrap at midnight, and takes no notice of an offset's days and months. */
const TIME_OFFSET = "(o - pg_catalog.date_trunc('day', o))";
/** By the sort value's type: the offset's type, and the sort value `k` and offset `o` as they are added. */
const RANGE_TYPES: Readonly<Record<string, readonly [offsetType: string, value: string, offset?: string]>> = {
  int2: ['int8', 'k'],
  int4: ['int8', 'k'],
  int8: ['int8', 'k'],
  numeric: ['numeric', 'k'],
  float4: ['float8', 'k::float8'],
  float8: ['float8', 'k'],
  date: ['interval', 'k::timestamp'],
  timestamp: ['interval', 'k'],
  timestamptz: ['interval', 'k'],
  interval: ['interval', 'k'],
  time: ['interval', 'k::interval', TIME_OFFSET],
  timetz: ['interval', "(k::time::interval - pg_catalog.date_part('timezone', k) * interval '1 second')", TIME_OFFSET],
};

function rangeArgs(scope: Scope, key: OrderKey, given: Expr, adds: boolean, isStart: boolean): Expr[] {
  const { binder } = scope;
  const type = binder.catalog.type(key.value.type);
  const [offsetName, valueText, offsetText = 'o'] = ownEntry(RANGE_TYPES, (type.base ?? type).name) ?? [];
  const feature = `RANGE with offset PRECEDING/FOLLOWING for column type ${type.displayName}`;
  if (!offsetName) throw unsupported(feature);
  const offset = tryCoerce(binder, given, must(builtinTypeNamed(offsetName)).oid, 'implicit');
  if (!offset) throw unsupported(`${feature} and offset type ${binder.typeName(given)}`);
  const bind = (text: string) => bindTemplate(binder, text, { k: key.value, o: offset });
  const value = bind(must(valueText));
  const moved = `${valueText} ${adds ? '+' : '-'} ${offsetText}`;
  if (offsetName === 'interval') return [offset, bind(`${offsetText} < '0'`), value, bind(moved)];
  if (isIntegerType(offset.type))
    return [
      offset,
      bind('o < 0'),
      value,
      form(FORMS.unboundedSum, { type: int8.oid }, [value, adds ? offset : bind('-greatest(o, 0)')]),
    ];
  // An infinite offset from the opposite infinity reaches every value.
  const everything = isStart === key.descending ? 'Infinity' : '-Infinity';
  return [
    offset,
    bind("o < 0 OR o = 'NaN'"),
    value,
    bind(`CASE WHEN k <> 'NaN' AND ${moved} = 'NaN' THEN '${everything}' ELSE ${moved} END`),
  ];
}

export function bindFrame(scope: Scope, node: WindowDef, order: readonly OrderKey[]): WindowFrame {
  if (!hasFrame(node)) return DEFAULT_FRAME;
  const { binder } = scope;
  const { frameOptions: options = 0, location } = node;
  const mode = options & OPTIONS.rows ? 'rows' : options & OPTIONS.groups ? 'groups' : 'range';
  const invalid = (message: string) => new SqlError(SqlState.windowingError, message, { location });
  if (mode === 'groups' && order.length === 0) throw invalid('GROUPS mode requires an ORDER BY clause');
  const edge = (side: 0 | 1, written: Ast | undefined): FrameEdge => {
    const at =
      (['current', 'preceding', 'following'] as const).find((kind) => options & (OPTIONS[kind] << side)) ?? 'unbounded';
    if (!written) return { at, args: [] };
    const name = mode.toUpperCase();
    if (mode === 'range' && order.length !== 1)
      throw invalid('RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column');
    const given = bindExpression(scope.in({ name: `window ${name}` }), written);
    const key = order[0] as OrderKey;
    const args =
      mode === 'range'
        ? rangeArgs(scope, key, given, (at === 'following') !== key.descending, side === 0)
        : [coerceArgument(binder, given, int8.oid, name, locationOf(written))];
    if (readsAny(given, scope.level.columns))
      throw new SqlError(SqlState.invalidColumnReference, `argument of ${name} must not contain variables`, {
        location: locationOf(written),
      });
    return { at, args: mode === 'range' ? args : [...args, bindTemplate(binder, 'o < 0', { o: must(args[0]) })] };
  };
  return {
    mode,
    start: edge(0, node.startOffset),
    end: edge(1, node.endOffset),
    exclude: EXCLUSIONS.find(([bit]) => options & bit)?.[1],
  };
}
