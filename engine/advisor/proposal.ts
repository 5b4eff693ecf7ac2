import type { Env } from '../../catalog/env.ts';
import { columnAt, type Table } from '../../catalog/schema/objects.ts';
import { quoteIdentifier, quoteLiteral, sqlNameOf } from '../../catalog/schema/quote.ts';
import type { Advice } from './advice.ts';
import type { Design, Verdict } from './what-if.ts';

/** A change to how tables are stored, which the optimizer is to judge. */
export interface Proposal extends Pick<Advice, 'kind' | 'tables' | 'steps' | 'price' | 'isAutomatic'> {
  /** It must save this share of the cost of the calls that it helps, and this much on each. */
  readonly least: Readonly<{ share: number; perCall: number }>;
  /** Its tables as they would be, on top of other changes. */
  apply(design: Design): Table[];
  reason(verdict: Verdict): string;
}

export const columnList = (table: Table, numbers: readonly number[]): string =>
  numbers.map((number) => quoteIdentifier(columnAt(table, number).name)).join(', ');

/** An option that is undefined is reset, if the table has it. */
export function alterOptions(env: Env, table: Table, options: Record<string, string | number | undefined>): string {
  const reset = Object.keys(options).filter((name) => options[name] === undefined && name in table.options);
  const set = Object.entries(options).flatMap(([name, value]) =>
    value === undefined ? [] : `${name} = ${typeof value === 'number' ? value : quoteLiteral(value)}`,
  );
  const resets = reset.length > 0 ? `RESET (${reset.join(', ')}), ` : '';
  return `ALTER ${table.materialized ? 'MATERIALIZED VIEW' : 'TABLE'} ${sqlNameOf(env, table)} ${resets}SET (${set.join(', ')})`;
}
