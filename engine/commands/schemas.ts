import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { execute } from '../session/execute.ts';
import { Prepared } from '../session/prepared.ts';
import type { Statement } from '../session/statement.ts';
import { type Ast, kindOf } from '../sql/ast.ts';
import { createObject, newOid } from './catalog-changes.ts';
import { defineDdl } from './command.ts';

export const isReservedSchema = ({ catalog }: Statement, name: string): boolean =>
  name.startsWith('pg_') || catalog.named('schema', 0, name) !== undefined;

export function checkSchemaName(statement: Statement, name: string): void {
  if (!isReservedSchema(statement, name)) return;
  throw new SqlError(SqlState.reservedName, `unacceptable schema name "${name}"`, {
    detail: 'The name is reserved for system schemas.',
  });
}

/** Whatever order they are written in, a schema's objects are made in this one. */
const ELEMENTS = ['CreateSeqStmt', 'CreateStmt', 'ViewStmt', 'IndexStmt', 'CreateTrigStmt', 'GrantStmt'];

function inSchema(element: Ast, schemaname: string): Ast {
  const node = Object.values(element)[0] as Record<string, { schemaname?: string } | undefined>;
  const field = ['relation', 'view', 'sequence'].find((key) => node[key]);
  if (!field) return element;
  if ((node[field]?.schemaname ?? schemaname) !== schemaname)
    throw new SqlError(
      SqlState.invalidSchemaDefinition,
      `CREATE specifies a schema different from the one being created (${schemaname})`,
    );
  return { [kindOf(element)]: { ...node, [field]: { ...node[field], schemaname } } } as unknown as Ast;
}

defineDdl(
  'CreateSchemaStmt',
  'CREATE SCHEMA',
  function* (statement, { schemaname, authrole, schemaElts = [], if_not_exists }) {
    const { catalog, session, database: parent } = statement;
    const role =
      authrole?.rolename === undefined ? catalog.find(statement.user) : catalog.named('role', 0, authrole.rolename);
    if (!role) throw new SqlError(SqlState.undefinedObject, `role "${authrole?.rolename}" does not exist`);
    const name = schemaname ?? must(role).name;
    checkSchemaName(statement, name);
    if (if_not_exists && catalog.named('schema', parent, name))
      return statement.notice(`schema "${name}" already exists, skipping`, { code: SqlState.duplicateSchema });
    yield* createObject(statement, { kind: 'schema', oid: yield* newOid(statement), name, parent, owner: role.oid });

    const { state, definer } = session;
    const rank = (element: Ast) => ELEMENTS.indexOf(kindOf(element));
    session.changeSettings(
      (settings) => settings.with('search_path', `${quoteIdentifier(name)}, ${settings.text('search_path')}`),
      true,
    );
    session.definer = role.oid;
    try {
      for (const element of schemaElts.toSorted((a, b) => rank(a) - rank(b)))
        yield* execute(session, new Prepared(inSchema(element, name)), []);
    } finally {
      Object.assign(session, { state, definer });
    }
  },
);
