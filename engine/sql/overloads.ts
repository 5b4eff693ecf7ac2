// Picks among functions or operators of one name, by the steps of the manual's "Type Conversion" chapter.
import { must } from '../../catalog/errors.ts';
import type { SqlFunction } from '../../catalog/functions/function.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { arrayType } from '../../catalog/types/array.ts';
import {
  any,
  anyarray,
  anycompatible,
  anycompatiblearray,
  anyelement,
  anynonarray,
  unknown,
} from '../../catalog/types/pseudo.ts';
import { text } from '../../catalog/types/text.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import { canCoerce } from './coerce.ts';
import { isPolymorphic } from './polymorphic-types.ts';
import { bindPolymorphic } from './polymorphism.ts';

export interface Overload {
  readonly definition: SqlFunction;
  /** One for each argument, with polymorphic types made actual. */
  readonly args: readonly TypeId[];

  /** Each argument's place among the parameters. */
  readonly positions: readonly number[];
  /** Makes any other type of the signature actual. */
  actualType(declared: TypeId): TypeId;
}

/** What a call says besides its arguments' types. */
export interface Notation {
  /** Beside the arguments, for those passed as `name => value`. */
  readonly names?: readonly (string | undefined)[];
  /** The last argument is marked VARIADIC, and is the whole tail as one array. */
  readonly spreads?: boolean;
  /** For a stored call: rules out the overloads that have been created since. */
  readonly mayMean?: (definition: SqlFunction) => boolean;
}

interface Candidate {
  readonly definition: SqlFunction;
  readonly declared: readonly TypeId[];
  readonly positions: readonly number[];
}

/** The type of a variadic tail that is passed as one array. */
export function tailType(catalog: Catalog, element: TypeId): TypeId {
  if (element === anyelement.oid || element === anynonarray.oid) return anyarray.oid;
  return element === any.oid
    ? any.oid
    : element === anycompatible.oid
      ? anycompatiblearray.oid
      : arrayType(catalog.type(element)).oid;
}

/** Lines a call's arguments up with a function's parameters, if it can be done. */
function candidateOf(
  catalog: Catalog,
  definition: SqlFunction,
  count: number,
  { names, spreads, mayMean }: Notation,
): Candidate | undefined {
  if (mayMean && !mayMean(definition)) return undefined;
  const { args, variadic, argNames = [], defaults = [] } = definition;
  const required = args.length - defaults.length;
  const expands = variadic && !spreads && count >= args.length;
  if (count < required || (count > args.length && !expands) || (variadic && !spreads && names)) return undefined;
  const positions = Array.from({ length: count }, (_, i) =>
    names?.[i] === undefined ? i : argNames.indexOf(names[i]),
  );
  if (names) {
    const given = new Set(positions);
    if (given.has(-1) || given.size < count || args.some((_, i) => i < required && !given.has(i))) return undefined;
  }
  const declared = positions.map((position) => {
    const type = args[Math.min(position, args.length - 1)] as TypeId;
    return variadic && !expands && position === args.length - 1 ? tailType(catalog, type) : type;
  });
  return { definition, declared, positions };
}

/** Of those that look alike to this call, an earlier schema's hide the rest, and a fixed list hides a variadic one. */
function withoutHidden(candidates: Candidate[]): Candidate[] {
  const hides = ({ definition: a, declared }: Candidate, other: Candidate, earlier: boolean) =>
    declared.every((type, i) => type === other.declared[i]) &&
    (a.schema === other.definition.schema ? !a.variadic && other.definition.variadic : earlier);
  return candidates.filter((candidate, i) => !candidates.some((other, j) => i !== j && hides(other, candidate, j < i)));
}

function fits(catalog: Catalog, { declared }: Candidate, actual: readonly TypeId[]): boolean {
  const takes = (type: TypeId, i: number) =>
    type === any.oid || isPolymorphic(type) || canCoerce(catalog, actual[i] as TypeId, type);
  return declared.every(takes) && bindPolymorphic(catalog, declared, actual) !== undefined;
}

function instantiate(
  catalog: Catalog,
  { definition, declared, positions }: Candidate,
  actual: readonly TypeId[],
): Overload {
  const actualType = must(bindPolymorphic(catalog, declared, actual));
  const args = actual.map((type, i) =>
    declared[i] !== any.oid
      ? actualType(declared[i] as TypeId)
      : type === unknown.oid && !definition.takesUnknown
        ? text.oid
        : type,
  );
  return { definition, args, positions, actualType };
}

function keepBest(candidates: Candidate[], score: (declared: TypeId, position: number) => boolean): Candidate[] {
  const scores = candidates.map(({ declared }) => declared.filter(score).length);
  const best = Math.max(...scores);
  return candidates.filter((_, i) => scores[i] === best);
}

/** An untyped literal leans to strings, or to the one category that all candidates want there. */
function narrowByUnknowns(catalog: Catalog, candidates: Candidate[], actual: readonly TypeId[]): Candidate[] {
  let kept = candidates;
  for (const [i, type] of actual.entries()) {
    if (type !== unknown.oid) continue;
    const typeAt = ({ declared }: Candidate) => catalog.type(declared[i] as TypeId);
    const categories = new Set(candidates.map((candidate) => typeAt(candidate).category));
    if (!categories.has('S') && categories.size > 1) return candidates;
    const inCategory = (candidate: Candidate) => categories.size === 1 || typeAt(candidate).category === 'S';
    const needsPreferred = candidates.some((candidate) => inCategory(candidate) && typeAt(candidate).preferred);
    kept = kept.filter((candidate) => inCategory(candidate) && (!needsPreferred || typeAt(candidate).preferred));
  }
  return kept.length > 0 ? kept : candidates;
}

/** `definitions` are in the order of the search path. */
export function resolveOverload(
  catalog: Catalog,
  definitions: readonly SqlFunction[],
  given: readonly TypeId[],
  notation: Notation = {},
): Overload | 'none' | 'ambiguous' {
  const all = definitions.flatMap((definition) => candidateOf(catalog, definition, given.length, notation) ?? []);
  const alike = (types: readonly TypeId[]) => {
    const known = new Set(types.filter((type) => type !== unknown.oid));
    return known.size === 1 ? types.map(() => [...known][0] as TypeId) : types;
  };
  const exactly = (types: readonly TypeId[]) => {
    const filled = definitions[0]?.kind === 'operator' ? alike(types) : types;
    return all.filter(({ declared }) => declared.every((type, i) => type === filled[i]));
  };
  // From here on a domain counts as its base type.
  const actual = given.map((type) => catalog.type(type).base?.oid ?? type);
  let candidates = exactly(given);
  if (candidates.length === 0 && definitions[0]?.kind === 'operator') candidates = exactly(actual);
  // A NULL that is cast to `anyarray` matches that signature exactly, and is still no array.
  candidates = candidates.filter(({ declared }) => bindPolymorphic(catalog, declared, given));
  if (candidates.length === 0) candidates = all.filter((candidate) => fits(catalog, candidate, given));
  if (candidates.length === 0) return 'none';
  const isPreferredFor = (declared: TypeId, type: TypeId) =>
    catalog.type(declared).preferred === true && catalog.type(declared).category === catalog.type(type).category;
  const steps = [
    () => withoutHidden(candidates),
    () => keepBest(candidates, (declared, i) => declared === actual[i]),
    () =>
      keepBest(candidates, (declared, i) => declared === actual[i] || isPreferredFor(declared, actual[i] as TypeId)),
    () => narrowByUnknowns(catalog, candidates, actual),
    () => candidates.filter((candidate) => fits(catalog, candidate, alike(actual))),
  ];
  for (const step of steps) if (candidates.length > 1) candidates = step();
  return candidates.length === 1 ? instantiate(catalog, must(candidates[0]), given) : 'ambiguous';
}
