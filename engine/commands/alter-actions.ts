// The forms of ALTER TABLE. Each feature defines its own beside its code.
import type { AlterTableCmd, AlterTableType } from 'libpg-query';
import type { CatalogObject, Oid, Table } from '../../catalog/schema/objects.ts';
import type { Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';

/** Whatever order they are written in, a statement's actions run in this one, as in PostgreSQL. */
export const PASSES = ['drop', 'retype', 'late drop', 'add column', 'column', 'constraint', 'other'] as const;

export interface Alteration<T extends CatalogObject = Table> {
  /** As the actions before this one have left it. */
  readonly object: T;
  readonly command: AlterTableCmd;
  /** All the statement's actions. */
  readonly commands: readonly AlterTableCmd[];
  /** Set if the statement names one of the object's indexes. */
  readonly index?: Oid;
}

interface Action<T extends CatalogObject> {
  readonly pass?: (typeof PASSES)[number];
  /** What it applies to, as `relationKind` calls it. Only tables, unless it says otherwise. */
  readonly on?: readonly string[];
  run(statement: Statement, alteration: Alteration<T>): Task<void> | undefined;
}

/** One that is only for foreign tables stands beside any other of its type. */
const actions = new Map<string, Action<never>>();

export function defineAlterAction<T extends CatalogObject = Table>(
  types: AlterTableType | AlterTableType[],
  action: Action<T>,
): void {
  for (const type of [types].flat())
    actions.set(`${action.on}` === 'foreign table' ? `${action.on} ${type}` : type, action);
}

export const alterAction = (type: AlterTableType, kind: string): Action<never> | undefined =>
  actions.get(`${kind} ${type}`) ?? actions.get(type);
