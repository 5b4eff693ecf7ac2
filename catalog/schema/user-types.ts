// Makes a working type of an enum, a domain, a range, a composite type or a relation's row.

import type { Env } from '../env.ts';
import { must, SqlError, SqlState } from '../errors.ts';
import { arrayType } from '../types/array.ts';
import { float8 } from '../types/float.ts';
import { multirangeType, rangeType, type Spans } from '../types/range.ts';
import { compositeType } from '../types/record.ts';
import {
  type Datum,
  describeType,
  extensionOfType,
  fittedTo,
  type SqlType,
  type TypeId,
  type Value,
} from '../types/type.ts';
import type { Catalog } from './catalog.ts';
import { ARRAY_OID_OFFSET, type Domain, type EnumType } from './definitions.ts';
import { definerOf } from './dependencies.ts';
import { effectiveSearchPath, extensionNamed, findInSchemas } from './names.ts';
import { quoteIdentifier } from './quote.ts';

type Identity = Pick<SqlType, 'oid' | 'arrayOid' | 'name' | 'displayName'>;

/** As in PostgreSQL, a label cannot be used until the transaction that added it has committed. */
export function usableLabel(catalog: Catalog, type: string, label: EnumType['labels'][number]): number {
  if (label.addedAt !== catalog.version) return label.order;
  throw new SqlError(SqlState.unsafeNewEnumValueUsage, `unsafe use of new value "${label.name}" of enum type ${type}`, {
    hint: 'New enum values must be committed before they can be used.',
  });
}

function enumType(catalog: Catalog, identity: Identity, { labels }: EnumType): SqlType<number> {
  const byName = new Map(labels.map((label) => [label.name, label]));
  const byOrder = new Map(labels.map(({ name, order }) => [order, name]));
  const parse = (text: string) => {
    const label = byName.get(text);
    if (label) return usableLabel(catalog, identity.displayName, label);
    const message = `invalid input value for enum ${identity.displayName}: "${text}"`;
    throw new SqlError(SqlState.invalidTextRepresentation, message);
  };
  const format = (value: number) => must(byOrder.get(value), 'an enum label');
  return {
    ...identity,
    category: 'E',
    byteLength: 4,
    storage: 'float',
    parse,
    format,
    binary: { read: (bytes) => parse(bytes.toString()), write: (value) => Buffer.from(format(value)) },
    order: { compare: (a, b) => a - b, key: must(float8.order).key, native: true },
  };
}

type DomainCheck = (catalog: Catalog, domain: Domain, value: Value, env: Env) => void;
let checkDomain: DomainCheck;

/** Constraints are SQL, so the engine supplies their test (`engine/sql/domains.ts`). */
export function defineDomainCheck(check: DomainCheck): void {
  checkDomain = check;
}

function domainType(catalog: Catalog, identity: Identity, domain: Domain): SqlType {
  const under = catalog.type(domain.type);
  const base = under.base ?? under;
  const baseTypmod = under.baseTypmod ?? domain.typmod;
  const constrain = <V extends Value>(value: V, env: Env): V => {
    const fitted = fittedTo(base, baseTypmod, value);
    checkDomain(catalog, domain, fitted, env);
    return fitted as V;
  };
  const { binary } = base;
  return {
    ...base,
    ...identity,
    preferred: false,
    extension: undefined,
    modifier: undefined,
    base,
    baseTypmod,
    constrain,
    parse: (text, env) => constrain<Datum>(base.parse(text, env), env),
    binary: binary && { write: binary.write, read: (bytes, env) => constrain(binary.read(bytes, env), env) },
  };
}

export function userType(catalog: Catalog, oid: TypeId): SqlType | undefined {
  const object = catalog.find(definerOf(oid));
  if (
    !object ||
    !(
      object.kind === 'enum' ||
      object.kind === 'domain' ||
      object.kind === 'range' ||
      object.kind === 'multirange' ||
      'columns' in object
    )
  )
    return undefined;
  if (oid !== object.oid) return arrayType(catalog.type(object.oid));
  const schema = catalog.get(object.parent, 'schema');
  const isUsuallyVisible = schema.name === 'public' || schema.name === 'pg_catalog' || schema.temporary;
  const displayName = (isUsuallyVisible ? [object.name] : [schema.name, object.name]).map(quoteIdentifier).join('.');
  const identity = { oid, arrayOid: oid + ARRAY_OID_OFFSET, name: object.name, displayName };
  if (object.kind === 'enum') return enumType(catalog, identity, object);
  if (object.kind === 'range')
    return rangeType({ ...identity, multirangeOid: object.multirange }, catalog.type(object.subtype));
  if (object.kind === 'multirange') return multirangeType(identity, catalog.type(object.range) as SqlType<Spans>);
  if (object.kind === 'domain') return domainType(catalog, identity, object);
  const fields = object.columns.map(({ name, type, typmod, dropped }) => ({
    name,
    type: catalog.type(type),
    typmod,
    dropped,
  }));
  return { ...compositeType(identity, fields), ofType: object.kind === 'table' ? object.ofType : undefined };
}

/** A type's name, with its schema if the search path would not find it. */
export function typeNameIn(env: Env, oid: TypeId, typmod = -1): string {
  const type = env.catalog.type(oid);
  const object = env.catalog.objects.get(definerOf(oid));
  const extension = extensionNamed(env, extensionOfType(oid));
  if (extension && !effectiveSearchPath(env).includes(extension.schema))
    return `${quoteIdentifier(must(env.catalog.find(extension.schema)).name)}.${type.displayName}`;
  if (!object) return describeType(type, typmod);
  const visible = findInSchemas(env, 'type', { name: object.name })?.oid === object.oid;
  const names = visible ? [object.name] : [must(env.catalog.find(object.parent)).name, object.name];
  return `${names.map(quoteIdentifier).join('.')}${oid === object.oid ? '' : '[]'}`;
}
