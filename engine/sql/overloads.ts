// Picks among functions or operators of one name, by the steps of the manual's "Type Conversion" chapter.
import type { SqlFunction } from '../../catalog/functions/function.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { any, anyelement, anynonarray, unknown } from '../../catalog/types/pseudo.ts';
import { text } from '../../catalog/types/text.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import { canCoerce } from './coerce.ts';

export interface Overload {
  readonly definition: SqlFunction;
  /** One for each argument, with polymorphic types made actual. */
  readonly args: readonly TypeId[];
  readonly returns: TypeId;
}

interface Candidate {
  readonly definition: SqlFunction;
  readonly declared: readonly TypeId[];
}

const isPolymorphic = (type: TypeId): boolean => type === anyelement.oid || type === anynonarray.oid;

/** Undefined if the arguments do not fit. */
function instantiate(
  catalog: Catalog,
  { definition, declared }: Candidate,
  actual: readonly TypeId[],
): Overload | undefined {
  const elements = new Set(actual.filter((type, i) => isPolymorphic(declared[i] as TypeId) && type !== unknown.oid));
  const [element = text.oid] = elements;
  if (elements.size > 1 || (declared.includes(anynonarray.oid) && catalog.type(element).element)) return undefined;
  const concrete = (type: TypeId) => (isPolymorphic(type) ? element : type);
  const args = actual.map((type, i) =>
    declared[i] !== any.oid ? concrete(declared[i] as TypeId) : type === unknown.oid ? text.oid : type,
  );
  return args.every((type, i) => canCoerce(catalog, actual[i] as TypeId, type))
    ? { definition, args, returns: concrete(definition.returns) }
    : undefined;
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

export function resolveOverload(
  catalog: Catalog,
  definitions: readonly SqlFunction[],
  actual: readonly TypeId[],
): Overload | 'none' | 'ambiguous' {
  const all = definitions.flatMap((definition): Candidate[] => {
    const { args, variadic } = definition;
    if (variadic ? actual.length < args.length : actual.length !== args.length) return [];
    return [
      { definition, declared: variadic ? actual.map((_, i) => args[Math.min(i, args.length - 1)] as TypeId) : args },
    ];
  });
  const known = new Set(actual.filter((type) => type !== unknown.oid));
  const allAlike = known.size === 1 ? actual.map(() => [...known][0] as TypeId) : actual;
  const exact = all.find(({ definition, declared }) =>
    declared.every((type, i) => type === (definition.kind === 'operator' ? allAlike : actual)[i]),
  );

  let candidates = exact ? [exact] : all.filter((candidate) => instantiate(catalog, candidate, actual));
  if (candidates.length === 0) return 'none';
  const isPreferredFor = (declared: TypeId, type: TypeId) =>
    catalog.type(declared).preferred === true && catalog.type(declared).category === catalog.type(type).category;
  const steps = [
    () => keepBest(candidates, (declared, i) => declared === actual[i]),
    () =>
      keepBest(candidates, (declared, i) => declared === actual[i] || isPreferredFor(declared, actual[i] as TypeId)),
    () => narrowByUnknowns(catalog, candidates, actual),
    () => candidates.filter((candidate) => instantiate(catalog, candidate, allAlike)),
  ];
  for (const step of steps) if (candidates.length > 1) candidates = step();
  return (candidates.length === 1 && instantiate(catalog, candidates[0] as Candidate, actual)) || 'ambiguous';
}
