// pg_depend, pg_description and pg_extension, which name objects by their catalog and OID.

import type { Env } from '../../catalog/env.ts';
import { BOOTSTRAP_ROLE, BUILTIN_SCHEMAS, builtinObjects, type SystemRow } from '../../catalog/schema/builtins.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { columnsOf, edgesOf, type Part } from '../../catalog/schema/dependencies.ts';
import { extensionNamed } from '../../catalog/schema/names.ts';
import { type CatalogObject, liveColumns, type Oid } from '../../catalog/schema/objects.ts';
import { policiesOf } from '../../catalog/schema/policies.ts';
import { builtinTypes, extensionOfType } from '../../catalog/types/type.ts';
import { EXTENSIONS, PLPGSQL_COMMENT } from '../commands/extensions.ts';
import { wrappers } from '../sources/wrapper.ts';
import { constrainedColumns } from './constraints.ts';
import { catalogOid, catalogRows, kept } from './define.ts';
import { allHere, constraintsOf, defaultOid, indexesOf, objectsHere, triggersOf } from './inventory.ts';
import { extensionClasses } from './operator-classes.ts';
import { defaultText } from './relations.ts';
import { builtinsByOid } from './routine-ids.ts';
import { extensionBuiltins, LANGUAGES } from './routines.ts';
import { PG_CATALOG } from './types.ts';

type Address = readonly [catalog: string, oid: Oid, column?: number];

const CATALOGS: Partial<Record<CatalogObject['kind'], string>> = {
  role: 'pg_authid',
  database: 'pg_database',
  schema: 'pg_namespace',
  server: 'pg_foreign_server',
  extension: 'pg_extension',
  routine: 'pg_proc',
  cast: 'pg_cast',
  enum: 'pg_type',
  domain: 'pg_type',
  composite: 'pg_type',
};

const catalogOf = (object: CatalogObject) =>
  object.kind === 'routine' && object.isOperator ? 'pg_operator' : (CATALOGS[object.kind] ?? 'pg_class');

const addressOf = (object: CatalogObject, column?: number): Address =>
  column ? ['pg_class', object.oid, column] : [catalogOf(object), object.oid];

const hasRule = (object: CatalogObject) => object.kind === 'view' || (object.kind === 'table' && !!object.materialized);

function partAddress({ object, kind, id }: Part): Address {
  if (kind === 'column') return addressOf(object, id);
  if (kind === 'default') return ['pg_attrdef', defaultOid(object.oid, id)];
  if (kind === 'object') return addressOf(object);
  if (kind !== 'indexes')
    return [{ triggers: 'pg_trigger', policies: 'pg_policy' }[kind as string] ?? 'pg_constraint', id];
  const constraint = indexesOf(object).find(({ oid }) => oid === id)?.constraint;
  return constraint ? ['pg_constraint', constraint.oid] : ['pg_class', id];
}

const depends = (from: Address, on: Address, deptype: string): SystemRow => ({
  classid: catalogOid(from[0]),
  objid: from[1],
  objsubid: from[2],
  refclassid: catalogOid(on[0]),
  refobjid: on[1],
  refobjsubid: on[2],
  deptype,
});

/** What PostgreSQL records to hold the parts of one object together. */
function innerDependencies(object: CatalogObject): SystemRow[] {
  const self = addressOf(object);
  return [
    ...(hasRule(object) ? [depends(['pg_rewrite', object.oid], self, 'i')] : []),
    ...(object.kind === 'composite' ? [depends(['pg_class', object.oid], self, 'i')] : []),
    ...columnsOf(object)
      .filter((column) => defaultText(column) !== undefined)
      .map(({ number }) => depends(['pg_attrdef', defaultOid(object.oid, number)], addressOf(object, number), 'a')),
    ...policiesOf(object).map(({ oid }) => depends(['pg_policy', oid], self, 'a')),
    ...triggersOf(object).map(({ oid }) => depends(['pg_trigger', oid], self, 'a')),
    ...constraintsOf(object).flatMap((constraint) => {
      const address: Address = ['pg_constraint', constraint.oid];
      if ('index' in constraint) return [depends(['pg_class', constraint.index.oid], address, 'i')];
      return constrainedColumns(constraint).length === 0 ? [depends(address, self, 'a')] : [];
    }),
  ];
}

function outerDependencies(catalog: Catalog, object: CatalogObject): SystemRow[] {
  return edgesOf(object).flatMap(({ part, on, automatic }) => {
    const target = catalog.find(on.oid);
    const isInherited = !target && automatic;
    if (target?.kind === 'database' || isInherited) return [];
    const byRule = part.kind === 'object' && hasRule(object) && on.oid !== object.parent;
    const isIdentity = object.kind === 'sequence' && automatic && object.ownedBy?.identity;
    return [
      depends(
        byRule ? ['pg_rewrite', object.oid] : partAddress(part),
        target ? addressOf(target, on.column) : [builtinTypes().has(on.oid) ? 'pg_type' : 'pg_class', on.oid],
        isIdentity ? 'i' : automatic ? 'a' : 'n',
      ),
    ];
  });
}

/** Schema `skerry` and the wrappers belong to an extension that is always there, which keeps them out of dumps. */
const BUILTIN_EXTENSIONS = [
  { oid: 13_003, name: 'plpgsql', comment: PLPGSQL_COMMENT },
  { oid: 13_004, name: 'skerry', comment: "Skerry's data dictionary and procedures" },
].map((extension) => ({ ...extension, owner: BOOTSTRAP_ROLE, schema: PG_CATALOG, version: '1.0' }));

function extensionMembers(env: Env): SystemRow[] {
  const [plpgsql, skerry] = BUILTIN_EXTENSIONS.map(({ oid }): Address => ['pg_extension', oid]) as [Address, Address];
  const members = [
    ...[...wrappers.values()].map(({ oid }): Address => ['pg_foreign_data_wrapper', oid]),
    ...[...builtinObjects().values()]
      .filter(({ oid, parent }) => [oid, parent].includes(BUILTIN_SCHEMAS.skerry))
      .map((object) => addressOf(object)),
    ...[...builtinsByOid()].filter(([, { schema }]) => schema === 'skerry').map(([oid]): Address => ['pg_proc', oid]),
  ];
  const within = (extension: string | undefined, ...member: Address) =>
    depends(member, ['pg_extension', extensionNamed(env, extension)?.oid ?? 0], 'e');
  return [
    ...extensionBuiltins(env).map(([oid, { kind, extension }]) =>
      within(extension, kind === 'operator' ? 'pg_operator' : 'pg_proc', oid),
    ),
    ...[...builtinTypes().keys()]
      .filter((oid) => extensionNamed(env, extensionOfType(oid)))
      .map((oid) => within(extensionOfType(oid), 'pg_type', oid)),
    ...extensionClasses(env).flatMap(({ oid, extension }) => [
      within(extension, 'pg_opclass', oid),
      within(extension, 'pg_opfamily', oid),
    ]),
    depends(['pg_language', LANGUAGES.plpgsql], plpgsql, 'e'),
    ...members.map((member) => depends(member, skerry, 'e')),
  ];
}

catalogRows('pg_depend', (env) => [
  ...extensionMembers(env),
  ...objectsHere(env)
    .filter(({ oid }) => env.catalog.objects.has(oid))
    .flatMap((object) => [...outerDependencies(env.catalog, object), ...innerDependencies(object)]),
]);

const extensions = (env: Env) => [...BUILTIN_EXTENSIONS, ...allHere(env, 'extension')];

catalogRows('pg_extension', (env) =>
  extensions(env).map(({ oid, name, owner, schema, version }) => ({
    oid,
    extname: name,
    extowner: owner,
    extnamespace: schema,
    extversion: version,
  })),
);

const available = (env: Env) =>
  [...BUILTIN_EXTENSIONS, ...Array.from(EXTENSIONS, ([name, known]) => ({ name, ...known }))].map(
    ({ name, version, comment }) => ({
      name,
      version,
      comment,
      installed: extensions(env).some((one) => one.name === name),
    }),
  );

catalogRows('pg_available_extensions', (env) =>
  available(env).map(({ name, version, comment, installed }) => ({
    name,
    default_version: version,
    installed_version: installed ? version : null,
    comment,
  })),
);
catalogRows('pg_available_extension_versions', available);
catalogRows('pg_available_extension_versions', (env) =>
  extensions(env).map(({ name, version, comment }) => ({
    name,
    version,
    installed: true,
    superuser: true,
    trusted: true,
    relocatable: false,
    comment,
  })),
);

type Comment = readonly [Address, string | undefined];

function commentsOn(object: CatalogObject): Comment[] {
  const constraintComment = (constraint: ReturnType<typeof constraintsOf>[number]) =>
    'index' in constraint
      ? constraint.index.constraintComment
      : 'check' in constraint
        ? constraint.check.comment
        : 'key' in constraint
          ? constraint.key.comment
          : undefined;
  return [
    [addressOf(object), object.comment],
    ...liveColumns({ columns: columnsOf(object) }).flatMap(({ number, comment }): Comment[] =>
      comment ? [[addressOf(object, number), comment]] : [],
    ),
    ...indexesOf(object).map(({ oid, comment }): Comment => [['pg_class', oid], comment]),
    ...policiesOf(object).map(({ oid, comment }): Comment => [['pg_policy', oid], comment]),
    ...triggersOf(object).map(({ oid, comment }): Comment => [['pg_trigger', oid], comment]),
    ...constraintsOf(object).map(
      (constraint): Comment => [['pg_constraint', constraint.oid], constraintComment(constraint)],
    ),
  ];
}

const descriptionRows = (comments: readonly Comment[]) =>
  comments.flatMap(([[catalog, objoid, objsubid = 0], description]) =>
    description === undefined ? [] : { objoid, classoid: catalogOid(catalog), objsubid, description },
  );

const ownDescriptions = kept((env) =>
  descriptionRows([
    ...BUILTIN_EXTENSIONS.map(({ oid, comment }): Comment => [['pg_extension', oid], comment]),
    ...objectsHere(env).flatMap(commentsOn),
  ]),
);
const sharedDescriptions = kept(({ catalog }) =>
  descriptionRows([...catalog.all('role'), ...catalog.all('database')].flatMap(commentsOn)),
);

catalogRows('pg_description', ownDescriptions);
catalogRows('pg_shdescription', sharedDescriptions);

const descriptionsByKey = kept(
  (env) =>
    new Map(
      [...ownDescriptions(env), ...sharedDescriptions(env)].flatMap(({ objoid, classoid, objsubid, description }) =>
        [classoid, 0].map((inCatalog) => [`${inCatalog} ${objoid} ${objsubid}`, description] as const),
      ),
    ),
);

/** With a `catalog` of 0, in whichever has the OID. */
export const descriptionOf = (env: Env, catalog: Oid, oid: Oid, column = 0): string | null =>
  descriptionsByKey(env).get(`${catalog} ${oid} ${column}`) ?? null;
