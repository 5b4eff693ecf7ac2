// CREATE and ALTER POLICY, and the switches of row security.
import type { AlterPolicyStmt, RangeVar } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { PUBLIC } from '../../catalog/schema/access.ts';
import type { Dependency, StoredQuery } from '../../catalog/schema/definitions.ts';
import { distinctDependencies } from '../../catalog/schema/dependencies.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { type Policy, policiesOf } from '../../catalog/schema/policies.ts';
import type { Task } from '../../storage/stream.ts';
import { defineAlterAction } from '../commands/alter-actions.ts';
import { dependOn, newOid, replaceObject } from '../commands/catalog-changes.ts';
import { defineDdl } from '../commands/command.ts';
import { findPolicy, requireTable } from '../commands/object-kinds.ts';
import { byName } from '../commands/parts.ts';
import type { Statement } from '../session/statement.ts';
import { type Ast, syntaxError } from '../sql/ast.ts';
import { storeQuery } from '../views/stored-query.ts';
import { granteesIn } from './roles.ts';

/** What each stored condition uses, so that one can be replaced and the other kept. */
type Condition = StoredQuery & { readonly uses?: readonly Dependency[] };

function stored(statement: Statement, table: RangeVar, whereClause: Ast): Condition {
  const select: Ast = { SelectStmt: { fromClause: [{ RangeVar: table }], whereClause, op: 'SETOP_NONE' } };
  const { query, dependsOn } = storeQuery(statement, select, 'policies');
  return { ...query, uses: dependsOn };
}

function rolesOf(statement: Statement, nodes: readonly Ast[]): number[] {
  const roles = [...new Set(granteesIn(statement, nodes))];
  if (roles.length === 1 || !roles.includes(PUBLIC)) return roles;
  statement.notice('ignoring specified roles other than PUBLIC', {
    severity: 'WARNING',
    code: SqlState.invalidParameterValue,
  });
  return [PUBLIC];
}

function* save(statement: Statement, table: Table, old: Policy, node: AlterPolicyStmt): Task<void> {
  const { qual, with_check } = node;
  if (with_check && (old.command === 'select' || old.command === 'delete'))
    throw syntaxError('WITH CHECK cannot be applied to SELECT or DELETE');
  if (qual && old.command === 'insert') throw syntaxError('only WITH CHECK expression allowed for INSERT');
  const using: Condition | undefined = qual ? stored(statement, must(node.table), qual) : old.using;
  const check: Condition | undefined = with_check ? stored(statement, must(node.table), with_check) : old.check;
  const roles = node.roles ? rolesOf(statement, node.roles) : old.roles;
  for (const role of roles) yield* dependOn(statement, role);
  const dependsOn = distinctDependencies([...(using?.uses ?? []), ...(check?.uses ?? [])]);
  const others = policiesOf(table).filter(({ oid }) => oid !== old.oid);
  yield* replaceObject(statement, {
    ...table,
    policies: byName([...others, { ...old, using, check, roles, dependsOn }]),
  });
}

defineDdl('CreatePolicyStmt', 'CREATE POLICY', function* (statement, node) {
  const table = requireTable(statement, must(node.table));
  const { policy_name: name = '', permissive = false } = node;
  if (policiesOf(table).some((policy) => policy.name === name))
    throw new SqlError(SqlState.duplicateObject, `policy "${name}" for table "${table.name}" already exists`);
  const command = node.cmd_name as Policy['command'];
  yield* save(statement, table, { oid: yield* newOid(statement), name, command, permissive, roles: [PUBLIC] }, node);
});

defineDdl('AlterPolicyStmt', 'ALTER POLICY', (statement, node) => {
  const table = requireTable(statement, must(node.table));
  const { id } = findPolicy(table, must(node.policy_name));
  return save(statement, table, must(policiesOf(table).find(({ oid }) => oid === id)), node);
});

for (const [action, change] of [
  ['AT_EnableRowSecurity', { rowSecurity: true }],
  ['AT_DisableRowSecurity', { rowSecurity: undefined }],
  ['AT_ForceRowSecurity', { forcesRowSecurity: true }],
  ['AT_NoForceRowSecurity', { forcesRowSecurity: undefined }],
] as const)
  defineAlterAction(action, { run: (statement, { object }) => replaceObject(statement, { ...object, ...change }) });
