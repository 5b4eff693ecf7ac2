// Views, user types, routines, triggers and partitions. Like all of `objects.ts`, they are stored as they stand.
import type { CastContext } from '../functions/cast.ts';
import type { Volatility } from '../functions/function.ts';
import type { TypeId, Value } from '../types/type.ts';
import type { Check, Column, ObjectBase, Oid } from './objects.ts';

/** Something that a definition cannot do without: an object, a part of a table, or with `column` one column. */
export interface Dependency {
  readonly oid: Oid;
  readonly column?: number;
}

/** What every object, and every named part of one, may have. */
export interface Described {
  readonly comment?: string;
  /** Beyond what its other fields already name. For a column, what its default or generation expression uses. */
  readonly dependsOn?: readonly Dependency[];
}

/** A query that keeps its meaning through renames, new columns and changes of the search path. */
export interface StoredQuery {
  /** Its parse tree, with what each name meant (`engine/views/stored-query.ts`). */
  readonly tree: object;
}

export type TriggerEvent = 'insert' | 'update' | 'delete' | 'truncate';

export interface Trigger extends Described {
  readonly oid: Oid;
  readonly name: string;
  readonly timing: 'before' | 'after' | 'instead of';
  readonly events: readonly TriggerEvent[];
  readonly forEachRow: boolean;
  /** UPDATE OF these. */
  readonly columns: readonly number[];
  /** SQL text over `old` and `new`. */
  readonly when?: string;
  readonly routine: Oid;
  readonly args: readonly string[];
  /** As in `pg_trigger.tgenabled`. */
  readonly enabled: 'O' | 'D' | 'R' | 'A';
  readonly oldTable?: string;
  readonly newTable?: string;
  /** On a partition: the partitioned table's trigger that this is a copy of. */
  readonly inheritedFrom?: Oid;
  readonly constraint?: { readonly oid: Oid; readonly deferrable: boolean; readonly initiallyDeferred: boolean };
}

export interface View extends ObjectBase {
  readonly kind: 'view';
  readonly columns: readonly Column[];
  readonly query: StoredQuery;
  /** `check_option`, `security_barrier` and `security_invoker`. */
  readonly options: Readonly<Record<string, string>>;
  readonly triggers?: readonly Trigger[];
}

export interface Partitioning {
  readonly strategy: 'range' | 'list' | 'hash';
  /** `column` is -1 for an expression. */
  readonly keys: readonly { readonly column: number; readonly expression?: string; readonly type: TypeId }[];
  /** All that the keys read. */
  readonly columns: readonly number[];
}

export type RangeBound = readonly ('minvalue' | 'maxvalue' | { readonly value: Value })[];

export type PartitionBound =
  | Readonly<{ kind: 'default' }>
  | Readonly<{ kind: 'list'; values: readonly Value[] }>
  | Readonly<{ kind: 'range'; from: RangeBound; to: RangeBound }>
  | Readonly<{ kind: 'hash'; modulus: number; remainder: number }>;

export interface EnumType extends ObjectBase {
  readonly kind: 'enum';
  /** In order. A value is stored as its label's `order`, which never changes. `addedAt` is a catalog version. */
  readonly labels: readonly {
    readonly oid: Oid;
    readonly name: string;
    readonly order: number;
    readonly addedAt?: number;
  }[];
}

export interface Domain extends ObjectBase {
  readonly kind: 'domain';
  readonly type: TypeId;
  readonly typmod: number;
  readonly notNull: boolean;
  readonly default?: string;
  /** Over `VALUE`. */
  readonly checks: readonly Check[];
}

export interface RangeType extends ObjectBase {
  readonly kind: 'range';
  readonly subtype: TypeId;
  readonly multirange: Oid;
}

export interface MultirangeType extends ObjectBase {
  readonly kind: 'multirange';
  readonly range: Oid;
}

export interface CompositeType extends ObjectBase {
  readonly kind: 'composite';
  readonly columns: readonly Column[];
}

/** A user type's OID is its object's, and a relation's row type has the relation's. Its array type lies this far above. */
export const ARRAY_OID_OFFSET = 2 ** 30;

export interface Parameter {
  readonly name?: string;
  readonly type: TypeId;
  readonly mode: 'in' | 'out' | 'inout' | 'variadic' | 'table';
  readonly default?: string;
}

/** Functions are named by their ids. */
export interface Aggregation {
  readonly transition: string;
  readonly stateType: TypeId;
  readonly initial?: string;
  readonly final?: string;
  /** The final function takes a NULL for each of the aggregate's arguments, after the state. */
  readonly finalExtra: boolean;
}

/** It lies in the database, and is named by `castName`. Without a function it converts through text. */
export interface UserCast extends ObjectBase {
  readonly kind: 'cast';
  readonly source: TypeId;
  readonly target: TypeId;
  readonly context: CastContext;
  readonly delegate?: string;
}

export const castName = (source: TypeId, target: TypeId): string => `${source} to ${target}`;

export const routineKind = ({ procedure, aggregate, isOperator }: Routine): string =>
  procedure ? 'procedure' : aggregate ? 'aggregate' : isOperator ? 'operator' : 'function';

export interface Routine extends ObjectBase {
  readonly kind: 'routine';
  readonly procedure: boolean;
  readonly parameters: readonly Parameter[];
  readonly returns: TypeId;
  readonly returnsSet: boolean;
  /** An `internal` one has no body of its own: it is an `aggregate`, or it has a `delegate`. */
  readonly language: 'sql' | 'plpgsql' | 'internal';
  readonly aggregate?: Aggregation;
  /** The id of the function that does its work. */
  readonly delegate?: string;
  /** Its name is a symbol. */
  readonly isOperator?: boolean;
  /** As in `pg_proc.prosrc`. Empty if it has `statements`. */
  readonly source: string;
  /** A body written as `RETURN ...` or `BEGIN ATOMIC ... END`. In it, the routine is still called `label`. */
  readonly statements?: { readonly atomic: boolean; readonly label: string; readonly queries: readonly StoredQuery[] };
  readonly volatility: Volatility;
  readonly strict: boolean;
  readonly securityDefiner: boolean;
  readonly leakproof: boolean;
  readonly parallel: 'safe' | 'restricted' | 'unsafe';
  readonly cost?: number;
  readonly rows?: number;
  /** Its SET clauses. */
  readonly settings: Readonly<Record<string, string>>;
}

/** It lies in the database. Its functions are built in, and can be named in `schema` while it exists. */
export interface Extension extends ObjectBase {
  readonly kind: 'extension';
  readonly schema: Oid;
  readonly version: string;
}

export const isInput = ({ mode }: Parameter): boolean => mode !== 'out' && mode !== 'table';
export const isOutput = ({ mode }: Parameter): boolean => mode !== 'in' && mode !== 'variadic';
export const inputTypes = ({ parameters }: Pick<Routine, 'parameters'>): TypeId[] =>
  parameters.filter(isInput).map(({ type }) => type);
