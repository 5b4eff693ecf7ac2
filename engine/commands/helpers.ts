// The functions that an aggregate, an operator, a cast or a range type is defined with.
import type { DefElem, TypeName } from 'libpg-query';
import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { findCast } from '../../catalog/functions/cast.ts';
import type { ScalarFunction } from '../../catalog/functions/function.ts';
import type { Dependency } from '../../catalog/schema/definitions.ts';
import { displayName } from '../../catalog/schema/names.ts';
import { requirePrivilege } from '../../catalog/schema/privileges.ts';
import { any } from '../../catalog/types/pseudo.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import { type Ast, allAs, as, literalText, qualifiedName, stringsOf } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { functionsNamed } from '../sql/calls.ts';
import { resolveOverload } from '../sql/overloads.ts';
import { isPolymorphic } from '../sql/polymorphic-types.ts';
import { objectsUsedBy } from './expressions.ts';

export interface Helper {
  readonly definition: ScalarFunction;
  readonly returns: TypeId;
  readonly dependsOn: readonly Dependency[];
}

/** Whether a value of one type is already one of the other. */
export function needsNoConversion({ catalog }: Pick<Env, 'catalog'>, from: TypeId, to: TypeId): boolean {
  const cast = from === to || findCast(catalog.type(from), catalog.type(to));
  return cast === true || (cast !== undefined && !cast.convert);
}

/** The function of this name that takes `types` as they are. */
export function findHelper(env: Env, names: readonly Ast[] | undefined, types: readonly TypeId[]): Helper {
  const { catalog } = env;
  const name = qualifiedName(stringsOf(names));
  const all = functionsNamed(new Binder(env), name).filter(
    (each): each is ScalarFunction =>
      each.kind === 'function' &&
      !each.folds &&
      !each.window &&
      !each.procedure &&
      !each.variadic &&
      each.args.length === types.length,
  );
  const open = (type: TypeId) => isPolymorphic(type) || type === any.oid;
  const overload = types.some(open) ? 'none' : resolveOverload(catalog, all, types);
  const found = typeof overload === 'string' ? undefined : overload;
  const definition = found
    ? all.find(
        (each) =>
          each === found.definition && found.args.every((type, i) => needsNoConversion(env, must(types[i]), type)),
      )
    : types.some(open) && all.find(({ args }) => args.every((type, i) => type === types[i] || type === any.oid));
  if (!definition) {
    const signature = `${displayName(name)}(${types.map((type) => catalog.type(type).displayName).join(', ')})`;
    throw new SqlError(SqlState.undefinedFunction, `function ${signature} does not exist`);
  }
  if (definition.routine) requirePrivilege(env, catalog.get(definition.routine, 'routine'), 'EXECUTE');
  const returns = found?.actualType(definition.returns) ?? definition.returns;
  const used = objectsUsedBy(env, { kind: 'call', type: returns, fn: definition.id, args: [] });
  return { definition, returns, dependsOn: used.map((oid) => ({ oid })) };
}

/** The `name = value` list of a definition. The grammar reads a function's name as a type's. */
export class Attributes {
  readonly #given: ReadonlyMap<string, DefElem>;

  constructor(nodes: readonly Ast[] | undefined) {
    this.#given = new Map(allAs(nodes, 'DefElem').map((node) => [must(node.defname).toLowerCase(), node]));
  }

  has(name: string): boolean {
    return this.#given.has(name);
  }

  text(name: string): string | undefined {
    return this.has(name) ? (literalText(this.#given.get(name)?.arg) ?? 'true') : undefined;
  }

  typeName(name: string): TypeName | undefined {
    const { arg } = this.#given.get(name) ?? {};
    return arg && (as(arg, 'TypeName') ?? { names: [arg] });
  }
}
