import type { RangeVar } from 'libpg-query';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { effectiveSearchPath, requireSchema } from '../../catalog/schema/names.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { defineCommand } from '../commands/command.ts';
import type { Statement } from '../session/statement.ts';
import { allAs } from '../sql/ast.ts';
import type { Deferrable } from './deferred.ts';

const constraintsOf = ({ checks, foreignKeys, indexes, triggers = [] }: Table): (Deferrable & { name: string })[] => [
  ...checks,
  ...foreignKeys,
  ...[...indexes, ...triggers].flatMap(({ name, constraint }) => (constraint ? { ...constraint, name } : [])),
];

/** All of that name in the first schema that has any. */
function constraintsNamed(statement: Statement, { schemaname, relname }: RangeVar): Deferrable[] {
  for (const schema of schemaname ? [requireSchema(statement, schemaname).oid] : effectiveSearchPath(statement)) {
    const all = statement.catalog
      .childrenOf(schema)
      .flatMap((object) => (object.kind === 'table' ? constraintsOf(object) : []));
    const found = all.filter(({ name }) => name === relname);
    if (found.length > 0) return found;
  }
  throw new SqlError(SqlState.undefinedObject, `constraint "${relname}" does not exist`);
}

defineCommand('ConstraintsSetStmt', {
  *run(statement, { constraints, deferred = false }) {
    const { session, transaction } = statement;
    if (session.block === 'implicit' && !session.inBatch && statement.number === 1) {
      const more = { severity: 'WARNING', code: SqlState.noActiveSqlTransaction } as const;
      statement.notice('SET CONSTRAINTS can only be used in transaction blocks', more);
    }
    const named = allAs(constraints, 'RangeVar').flatMap((range) => {
      const found = constraintsNamed(statement, range);
      if (deferred && found.some(({ deferrable }) => !deferrable))
        throw new SqlError(SqlState.wrongObjectType, `constraint "${range.relname}" is not deferrable`);
      return found.map(({ oid }) => oid);
    });
    yield* transaction.deferred.set(statement, constraints && named, deferred);
    return { tag: 'SET CONSTRAINTS' };
  },
});
