// A parsed PL/pgSQL routine. Variables are numbered slots, and every expression is a query.
import type { TypeName } from 'libpg-query';
import type { RoutineQuery } from '../routine-query.ts';

export type Expression = RoutineQuery;

/** A type as it is named, or that of another variable or of one of its fields. */
export type DeclaredType = TypeName | { readonly like: number; readonly field?: string };

export interface Variable {
  readonly name: string;
  /** Absent for one that the routine is given, such as a parameter. */
  readonly type?: DeclaredType;
  readonly constant?: boolean;
  readonly notNull?: boolean;
  readonly initial?: Expression;
  /** It takes the shape of each row that it is given. */
  readonly isRecord?: boolean;
  readonly cursor?: { readonly options: string; readonly parameters: readonly number[]; readonly source: RoutineQuery };
}

export type Target = Readonly<{ slot: number; field?: string }>;
export type Into = Readonly<{ targets: readonly Target[]; strict: boolean }>;

/** Where rows come from: a query in the body, or text that is made as it runs. */
export type Source = RoutineQuery | Readonly<{ text: Expression; using: readonly Expression[] }>;

export interface Opening {
  readonly cursor: number;
  /** For a bound cursor's parameters. */
  readonly args: readonly (readonly [slot: number, value: Expression])[];
  readonly source: Source;
  readonly options: string;
}

export interface Handler {
  /** SQLSTATEs, their classes, or `others`. */
  readonly codes: readonly string[];
  readonly body: Body;
}

type Branches = readonly (readonly [condition: Expression, body: Body])[];
type Step<Kind extends string, Fields = unknown> = Readonly<{ kind: Kind } & Fields>;

export type Iteration =
  | Step<'while', { condition?: Expression }>
  | Step<'range', { slot: number; from: Expression; to: Expression; by?: Expression; reverse: boolean }>
  | Step<'rows', { targets: readonly Target[]; source: Source }>
  | Step<'cursor', { targets: readonly Target[]; opening: Opening }>
  | Step<'elements', { targets: readonly Target[]; array: Expression; slice: number }>;

export type Action =
  | Step<
      'block',
      {
        label?: string;
        declared: readonly number[];
        body: Body;
        handlers?: readonly Handler[];
        errorSlots?: readonly [number, number];
      }
    >
  | Step<'assign', { target: Target; value: Expression }>
  | Step<
      'if',
      { branches: Branches; otherwise?: Body; isCase?: boolean; subject?: readonly [slot: number, value: Expression] }
    >
  | Step<'loop', { label?: string; over: Iteration; body: Body }>
  | Step<'exit' | 'continue', { label?: string; condition?: Expression }>
  | Step<'return' | 'return next', { value?: Expression }>
  | Step<'return query', { source: Source }>
  | Step<
      'raise',
      {
        level: string;
        code?: string;
        condition?: string;
        format?: string;
        args: readonly Expression[];
        options: readonly (readonly [string, Expression])[];
      }
    >
  | Step<'assert', { condition: Expression; message?: Expression }>
  | Step<'sql', { source: Source; into?: Into; discards?: boolean }>
  | Step<
      'call',
      { query: RoutineQuery; targets: readonly (Target | undefined)[]; names: readonly (string | undefined)[] }
    >
  | Step<'diagnostics', { stacked: boolean; items: readonly (readonly [Target, string])[] }>
  | Step<'open', { opening: Opening }>
  | Step<'fetch', { cursor: number; direction: string; count?: Expression; targets?: readonly Target[] }>
  | Step<'close', { cursor: number }>
  | Step<'commit' | 'rollback', { chain: boolean }>
  | Step<'null'>;

export type Instruction = Action & { readonly line: number };
export type Body = readonly Instruction[];

export interface Program {
  /** By slot. The parameters come first, then FOUND, and then what a trigger is given. */
  readonly variables: readonly Variable[];
  readonly found: number;
  /** Whether it has a query or a command, and the names of the functions that its expressions call. */
  readonly usesTables: boolean;
  readonly calls: ReadonlySet<string>;
  readonly body: Instruction;
}

export const TRIGGER_VARIABLES = [
  'new',
  'old',
  'tg_name',
  'tg_when',
  'tg_level',
  'tg_op',
  'tg_relid',
  'tg_relname',
  'tg_table_name',
  'tg_table_schema',
  'tg_nargs',
  'tg_argv',
] as const;

export type Of<K extends Action['kind']> = Action & { kind: K };

const LOOP_TITLES = {
  while: 'WHILE',
  range: 'FOR with integer loop variable',
  rows: 'FOR over SELECT rows',
  cursor: 'FOR over cursor',
  elements: 'FOREACH over array',
};

/** What an error's context calls a statement. */
export function titleOf(action: Action): string {
  switch (action.kind) {
    case 'block':
      return 'statement block';
    case 'assign':
      return 'assignment';
    case 'if':
      return action.isCase ? 'CASE' : 'IF';
    case 'loop':
      return 'source' in action.over && 'using' in action.over.source
        ? 'FOR over EXECUTE statement'
        : LOOP_TITLES[action.over.kind];
    case 'sql':
      return 'using' in action.source ? 'EXECUTE' : action.discards ? 'PERFORM' : 'SQL statement';
    case 'diagnostics':
      return action.stacked ? 'GET STACKED DIAGNOSTICS' : 'GET DIAGNOSTICS';
    case 'fetch':
      return action.targets ? 'FETCH' : 'MOVE';
    default:
      return action.kind.toUpperCase();
  }
}
