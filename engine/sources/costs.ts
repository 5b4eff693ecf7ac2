// Estimates of the work and the rows at a source.
import type { Server } from '../../catalog/schema/foreign.ts';
import type { Term } from '../../storage/sources/query.ts';
import { type Costs, wrapperOf } from './wrapper.ts';

const DEFAULT_DISTINCT = 200;

export const costsOf = (server: Server): Costs => wrapperOf(server).costs(server);

export const fileCount = ({ files }: Server): number => Math.max(1, Object.values(files ?? {}).flat().length);

export function distinctOf(server: Server, term: Term): number | undefined {
  if (term.op === 'source') return fileCount(server);
  return term.op === 'column'
    ? term.column.distinct
    : term.op === 'cast'
      ? distinctOf(server, term.args[0] as Term)
      : undefined;
}

export const groupsOf = (server: Server, terms: readonly Term[]): number =>
  terms.reduce((product, term) => product * (distinctOf(server, term) ?? DEFAULT_DISTINCT), 1);

export const equality = (server: Server, sides: readonly Term[]): number =>
  1 / (Math.max(...sides.map((side) => distinctOf(server, side) ?? 0)) || DEFAULT_DISTINCT);

export function selectivityOf(server: Server, term: Term): number {
  if (!('args' in term)) return 1 / 2;
  const parts = () => term.args.map((arg) => selectivityOf(server, arg));
  switch (term.op) {
    case '=':
      return equality(server, term.args);
    case '<>':
      return 1 - equality(server, term.args) / 2;
    case 'in':
      return Math.min(1, (term.args.length - 1) * equality(server, term.args.slice(0, 1)));
    case 'and':
      return parts().reduce((a, b) => a * b);
    case 'or':
      return parts().reduce((a, b) => a + b - a * b);
    case 'not':
      return Math.max(0.01, 1 - (parts()[0] ?? 0));
    case 'isNull':
      return 0.02;
    default:
      return 1 / 4;
  }
}

export const isIndexed = (term: Term | undefined): boolean => term?.op === 'column' && term.indexed;

/** Whether an index can find the rows that a condition keeps. */
export const usesIndex = (term: Term): boolean =>
  'args' in term && ['=', '<', '<=', '>', '>=', 'in'].includes(term.op) && term.args.some(isIndexed);
