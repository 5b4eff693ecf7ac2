// pg_constraint and pg_trigger.
import type { SystemRow } from '../../catalog/schema/builtins.ts';
import { keyColumns, type Oid } from '../../catalog/schema/objects.ts';
import { vectorOf } from '../../catalog/types/vectors.ts';
import { arrayOrNull, catalogRows } from './define.ts';
import { isValidated, TRIGGER_EVENTS } from './definitions.ts';
import { allHere, type Constraint, constraintsHere, findIndex, triggersOf } from './inventory.ts';

const ACTIONS = { 'no action': 'a', restrict: 'r', cascade: 'c', 'set null': 'n', 'set default': 'd' };

/** The columns of its own table that a constraint is about. */
export function constrainedColumns(constraint: Constraint): readonly number[] {
  if (constraint.type === 'f') return constraint.key.columns;
  if (constraint.type === 't') return [];
  if (constraint.type !== 'c') return keyColumns(constraint.index);
  return (constraint.check.dependsOn ?? []).flatMap(({ oid, column }) => (oid === constraint.on.oid && column) || []);
}

function particulars(constraint: Constraint): SystemRow {
  if (constraint.type === 't') return {};
  if (constraint.type === 'c') return { conbin: constraint.check.expression, connoinherit: constraint.check.noInherit };
  if (constraint.type !== 'f') return { conindid: constraint.index.oid };
  const { referenced, onUpdate, onDelete, matchFull, deleteSets } = constraint.key;
  return {
    conindid: referenced.index,
    confrelid: referenced.table,
    confupdtype: ACTIONS[onUpdate],
    confdeltype: ACTIONS[onDelete],
    confmatchtype: matchFull ? 'f' : 's',
    confkey: arrayOrNull(referenced.columns),
    confdelsetcols: arrayOrNull(deleteSets),
  };
}

function inheritedFrom(constraint: Constraint): Oid | undefined {
  if (constraint.type === 't') return undefined;
  return (constraint.type === 'c' ? constraint.check : constraint.type === 'f' ? constraint.key : constraint.index)
    .inheritedFrom;
}

catalogRows('pg_constraint', (env) =>
  constraintsHere(env).map((constraint) => {
    const { oid, name, on, type } = constraint;
    const parent = inheritedFrom(constraint);
    return {
      oid,
      conname: name,
      connamespace: on.parent,
      contype: type,
      condeferrable: constraint.deferrable,
      condeferred: constraint.initiallyDeferred,
      convalidated: isValidated(constraint),
      conrelid: on.kind === 'domain' ? 0 : on.oid,
      contypid: on.kind === 'domain' ? on.oid : 0,
      conparentid: parent && type !== 'c' ? (findIndex(env.catalog, parent)?.index.constraint?.oid ?? parent) : 0,
      confupdtype: ' ',
      confdeltype: ' ',
      confmatchtype: ' ',
      conislocal: !parent,
      coninhcount: parent ? 1 : 0,
      connoinherit: !parent,
      conkey: arrayOrNull(constrainedColumns(constraint)),
      ...particulars(constraint),
    };
  }),
);

const TIMING_BITS = { before: 2, after: 0, 'instead of': 64 };

catalogRows('pg_trigger', (env) =>
  allHere(env, 'table', 'view').flatMap((table) =>
    triggersOf(table).map((trigger) => ({
      oid: trigger.oid,
      tgrelid: table.oid,
      tgparentid: 'inheritedFrom' in trigger ? (trigger.inheritedFrom as Oid) : 0,
      tgname: trigger.name,
      tgfoid: trigger.routine,
      tgtype: trigger.events.reduce(
        (bits, event) => bits | (4 << TRIGGER_EVENTS.indexOf(event)),
        Number(trigger.forEachRow) | TIMING_BITS[trigger.timing],
      ),
      tgenabled: trigger.enabled,
      tgconstraint: trigger.constraint?.oid,
      tgdeferrable: trigger.constraint?.deferrable,
      tginitdeferred: trigger.constraint?.initiallyDeferred,
      tgnargs: trigger.args.length,
      tgattr: vectorOf(trigger.columns),
      tgargs: Buffer.from(trigger.args.map((arg) => `${arg}\0`).join('')),
      tgqual: trigger.when,
      tgoldtable: trigger.oldTable,
      tgnewtable: trigger.newTable,
    })),
  ),
);
