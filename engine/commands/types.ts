// Enums, domains and composite types.
import type { AlterDomainStmt, Constraint } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { Domain, EnumType } from '../../catalog/schema/definitions.ts';
import { whole } from '../../catalog/schema/dependencies.ts';
import { findInSchemas, requireSchema } from '../../catalog/schema/names.ts';
import { type CatalogObject, liveColumns, type ObjectBase, type Oid } from '../../catalog/schema/objects.ts';
import { quoteIdentifier, sqlNameOf } from '../../catalog/schema/quote.ts';
import type { Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { type Ast, allAs, as, itemsOf, qualifiedName, stringsOf, syntaxError } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { bindCondition } from '../sql/conditions.ts';
import { withSchemas } from '../sql/parse.ts';
import { scopeOverValue } from '../sql/stored-expression.ts';
import { findType, resolveTypeName } from '../sql/type-names.ts';
import { constraintQuery } from '../tables/constraint-queries.ts';
import { createObject, lockForChange, newOid, replaceObject } from './catalog-changes.ts';
import { bareColumn, checkColumns, collationOf, containsType, defaultFor } from './columns.ts';
import { defineDdl } from './command.ts';
import { checkConstraintName, chooseName } from './constraints.ts';
import { keepingExpressions, storedForm } from './expressions.ts';
import { defineObjectKind, findConstraint, namesIn, unlessMissing, wrongKind } from './object-kinds.ts';
import { byName, withMember, withoutMember } from './parts.ts';
import { schemaFor } from './temporary.ts';

function requireUserType(statement: Statement, names: readonly string[]): CatalogObject {
  const name = qualifiedName(names);
  if (name.schema !== undefined) requireSchema(statement, name.schema);
  const object = findInSchemas(statement, 'type', name);
  if (object) return object;
  if (findType(statement, name)) throw new SqlError(SqlState.insufficientPrivilege, `type ${name.name} is built in`);
  throw new SqlError(SqlState.undefinedObject, `type "${names.join('.')}" does not exist`);
}

function requireKind<K extends 'enum' | 'domain'>(statement: Statement, names: readonly string[], kind: K) {
  const object = requireUserType(statement, names);
  if (object.kind !== kind) throw wrongKind(object.name, kind);
  return statement.catalog.get(object.oid, kind);
}

defineObjectKind('OBJECT_TYPE', (statement, name) => {
  const object = requireUserType(statement, namesIn(name));
  if (as(name, 'TypeName')?.arrayBounds)
    throw new SqlError(SqlState.dependentObjectsStillExist, `${object.name}[] belongs to its element type`);
  if (['enum', 'domain', 'composite', 'range'].includes(object.kind)) return whole(object);
  if (object.kind === 'multirange')
    throw new SqlError(SqlState.dependentObjectsStillExist, `${object.name} belongs to a range type`);
  throw new SqlError(SqlState.dependentObjectsStillExist, `${object.name} is the row type of a relation`);
});
defineObjectKind('OBJECT_DOMAIN', (statement, name) => whole(requireKind(statement, namesIn(name), 'domain')));
defineObjectKind('OBJECT_DOMCONSTRAINT', (statement, name) => {
  const [domain, constraint] = itemsOf(name).map(namesIn);
  return findConstraint(requireKind(statement, must(domain), 'domain'), must(constraint?.[0]));
});

export function* newType(statement: Statement, names: readonly string[]): Task<ObjectBase> {
  const { name, schema } = qualifiedName(names);
  const parent = (yield* schemaFor(statement, { name, schema })).oid;
  if (statement.catalog.named('type', parent, name))
    throw new SqlError(SqlState.duplicateObject, `type "${name}" already exists`);
  return { oid: yield* newOid(statement), name, parent, owner: statement.user };
}

defineDdl('CompositeTypeStmt', 'CREATE TYPE', function* (statement, { typevar, coldeflist }) {
  const columns = allAs(coldeflist, 'ColumnDef').map((column, i) => bareColumn(statement, column, i + 1));
  const type = {
    ...(yield* newType(statement, namesIn({ RangeVar: must(typevar) }))),
    kind: 'composite',
    columns,
  } as const;
  checkColumns(statement, type);
  yield* createObject(statement, type);
});

function checkLabel(labels: EnumType['labels'], name: string, code: string = SqlState.duplicateObject): void {
  if (Buffer.byteLength(name) > 63)
    throw new SqlError(SqlState.invalidName, `invalid enum label "${name}"`, {
      detail: 'Labels must be 63 bytes or less.',
    });
  if (labels.some((label) => label.name === name)) throw new SqlError(code, `enum label "${name}" already exists`);
}

defineDdl('CreateEnumStmt', 'CREATE TYPE', function* (statement, { typeName, vals }) {
  const base = yield* newType(statement, stringsOf(typeName));
  const labels: EnumType['labels'][number][] = [];
  for (const name of stringsOf(vals)) {
    checkLabel(labels, name, SqlState.uniqueViolation);
    labels.push({ oid: yield* newOid(statement), name, order: labels.length + 1 });
  }
  yield* createObject(statement, { ...base, kind: 'enum', labels });
});

defineDdl('AlterEnumStmt', 'ALTER TYPE', function* (statement, node) {
  const type = requireKind(statement, stringsOf(node.typeName), 'enum');
  const { labels } = type;
  const { newVal: name = '', oldVal, newValNeighbor } = node;
  const positionOf = (wanted: string) => {
    const position = labels.findIndex((label) => label.name === wanted);
    if (position < 0) throw new SqlError(SqlState.invalidParameterValue, `"${wanted}" is not an existing enum label`);
    return position;
  };
  if (oldVal !== undefined) {
    const at = positionOf(oldVal);
    checkLabel(labels, name);
    const renamed = { ...type, labels: labels.with(at, { ...must(labels[at]), name }) };
    return yield* keepingExpressions(statement, type.oid, () => replaceObject(statement, renamed));
  }
  if (node.skipIfNewValExists && labels.some((label) => label.name === name))
    return statement.notice(`enum label "${name}" already exists, skipping`, { code: SqlState.duplicateObject });
  checkLabel(labels, name);
  const at = newValNeighbor === undefined ? labels.length : positionOf(newValNeighbor) + (node.newValIsAfter ? 1 : 0);
  const [low, high] = [labels[at - 1]?.order, labels[at]?.order];
  const order = low === undefined ? (high ?? 2) - 1 : high === undefined ? low + 1 : (low + high) / 2;
  if (order === low || order === high)
    throw new SqlError(
      SqlState.programLimitExceeded,
      `too many labels have been added at one place in enum ${type.name}`,
    );
  const label = { oid: yield* newOid(statement), name, order, addedAt: statement.catalog.version };
  yield* replaceObject(statement, { ...type, labels: labels.toSpliced(at, 0, label) });
});

function* withDomainCheck(statement: Statement, domain: Domain, node: Constraint): Task<Domain> {
  if (node.is_no_inherit)
    throw new SqlError(SqlState.invalidObjectDefinition, 'check constraints for domains cannot be marked NO INHERIT');
  checkConstraintName(domain, node.conname);
  const condition = bindCondition(scopeOverValue(new Binder(statement), domain).scope, must(node.raw_expr), 'CHECK');
  const { text: expression, dependsOn } = storedForm(statement, condition);
  const name = node.conname ?? chooseName(statement, domain, [], 'check');
  const check = {
    oid: yield* newOid(statement),
    name,
    expression,
    dependsOn,
    notValid: node.skip_validation || undefined,
  };
  return { ...domain, checks: byName([...domain.checks, check]) };
}

const withDefault = (statement: Statement, domain: Domain, node: Ast | undefined): Domain => ({
  ...domain,
  ...defaultFor(statement, { ...domain, number: 0 }, node),
});

function refuseConstraint({ contype }: Constraint): never {
  if (contype?.includes('ATTR')) throw unsupported('specifying constraint deferrability for domains');
  throw syntaxError('this kind of constraint is not possible for domains');
}

defineDdl(
  'CreateDomainStmt',
  'CREATE DOMAIN',
  function* (statement, { domainname, typeName, constraints, collClause }) {
    const base = yield* newType(statement, stringsOf(domainname));
    const { type, typmod } = resolveTypeName(statement, must(typeName));
    const { category, displayName } = statement.catalog.type(type);
    if ('PX'.includes(category))
      throw new SqlError(SqlState.datatypeMismatch, `"${displayName}" is not a valid base type for a domain`);
    collationOf(statement, type, collClause);
    const under = statement.catalog.find(type);
    const inherited = under?.kind === 'domain' && { default: under.default, dependsOn: under.dependsOn };
    let domain: Domain = { ...base, kind: 'domain', type, typmod, notNull: false, checks: [], ...inherited };
    const seen = new Set<string | undefined>();
    for (const node of allAs(constraints, 'Constraint')) {
      if (node.contype === 'CONSTR_CHECK') domain = yield* withDomainCheck(statement, domain, node);
      else if (node.contype === 'CONSTR_NOTNULL') domain = { ...domain, notNull: true };
      else if (node.contype === 'CONSTR_DEFAULT') {
        if (seen.has(node.contype)) throw syntaxError('multiple default expressions');
        domain = withDefault(statement, domain, node.raw_expr);
      } else if (node.contype !== 'CONSTR_NULL') refuseConstraint(node);
      seen.add(node.contype);
    }
    if (seen.has('CONSTR_NULL') && domain.notNull) throw syntaxError('conflicting NULL/NOT NULL constraints');
    yield* createObject(statement, domain);
  },
);

/** Fails if any stored value of the domain makes `violation`, which is SQL text over VALUE, true. */
function* checkStoredValues(statement: Statement, domain: Domain, violation: string, code: string): Task<void> {
  const { catalog } = statement;
  const isDirectly = (type: Oid): boolean => {
    const found = catalog.find(type);
    return type === domain.oid || (found?.kind === 'domain' && isDirectly(found.type));
  };
  for (const table of catalog.all('table').filter(({ materialized }) => materialized?.populated !== false)) {
    for (const column of liveColumns(table).filter(({ type }) => containsType(statement, type, domain.oid))) {
      const where = `column "${column.name}" of table "${table.name}"`;
      if (!isDirectly(column.type))
        throw new SqlError(SqlState.featureNotSupported, `cannot alter type "${domain.name}" because ${where} uses it`);
      yield* lockForChange(statement, table.oid);
      const values = `SELECT ${quoteIdentifier(column.name)} AS value FROM ${sqlNameOf(statement, table)}`;
      if (
        (yield* constraintQuery(
          statement,
          table,
          `SELECT FROM (${values}) v WHERE ${withSchemas(violation)} LIMIT 1`,
          [],
          [],
        )).length === 0
      )
        continue;
      const what = code === SqlState.notNullViolation ? 'null values' : 'values that violate the new constraint';
      throw new SqlError(code, `${where} contains ${what}`, { table: table.name, column: column.name });
    }
  }
}

function* alteredDomain(statement: Statement, domain: Domain, node: AlterDomainStmt): Task<Domain> {
  const { subtype, def, name = '' } = node;
  const constraint = as(def, 'Constraint');
  const validate = (changed: Domain, oid: Oid | undefined) => {
    const { expression } = must(changed.checks.find((check) => check.oid === oid));
    return checkStoredValues(statement, domain, `NOT ${expression}`, SqlState.checkViolation);
  };
  if (subtype === 'T') return withDefault(statement, domain, def);
  if (subtype === 'N') return { ...domain, notNull: false };
  if (subtype === 'O') {
    yield* checkStoredValues(statement, domain, 'value IS NOT DISTINCT FROM NULL', SqlState.notNullViolation);
    return { ...domain, notNull: true };
  }
  if (constraint) {
    if (constraint.contype !== 'CONSTR_CHECK') refuseConstraint(constraint);
    const changed = yield* withDomainCheck(statement, domain, constraint);
    if (!constraint.skip_validation)
      yield* validate(changed, changed.checks.find((check) => !domain.checks.includes(check))?.oid);
    return changed;
  }
  const part = unlessMissing(statement, node.missing_ok, () => findConstraint(domain, name));
  if (!part) return domain;
  if (subtype === 'X') return withoutMember(domain, 'checks', part.id);
  yield* validate(domain, part.id);
  return withMember(domain, 'checks', part.id, { notValid: undefined });
}

defineDdl('AlterDomainStmt', 'ALTER DOMAIN', function* (statement, node) {
  const domain = requireKind(statement, stringsOf(node.typeName), 'domain');
  yield* replaceObject(statement, yield* alteredDomain(statement, domain, node));
});
