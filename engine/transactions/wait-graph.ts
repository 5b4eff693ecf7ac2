// The waits of all nodes, and the three kinds of cycle among them.
import { must } from '../../catalog/errors.ts';
import { groupBy } from '../../catalog/group-by.ts';

/** One wait. The graph's vertices are sessions, since an advisory lock can outlive its transaction. */
export interface Edge {
  readonly id: string;
  /** On its node's wall clock. Any order would do, so long as all nodes use the same. */
  readonly since: number;
  /** The same, of its transaction's first wait in that store. */
  readonly firstSince: number;
  readonly session: string;
  readonly blockers: readonly string[];
  /** Further ones, which it could be let past. */
  readonly passable: readonly string[];
  /** For a row's lock. Beside `blockers`, `firstStatements` has the statement in which each came to the table here. */
  readonly row?: Readonly<{ table: unknown; statement: number; firstStatements: readonly number[] }>;
}

type Moment = Pick<Edge, 'since' | 'id'>;

const isBefore = (a: Moment, b: Moment): boolean => a.since < b.since || (a.since === b.since && a.id < b.id);

/** Leaves out the sessions whose waits will end by themselves, so that a long queue costs no search. */
function stuckSessions(edges: Iterable<Edge>): Map<string, Edge[]> {
  const stuck = new Map(groupBy(edges, ({ session }) => session));
  const awaited = new Map<string, Set<string>>();
  for (const [session, own] of stuck) {
    const all = own.flatMap(({ blockers, passable }) => [...blockers, ...passable]);
    awaited.set(session, new Set(all.filter((blocker) => stuck.has(blocker))));
  }
  const free = [...stuck.keys()].filter((session) => awaited.get(session)?.size === 0);
  for (const session of free) {
    stuck.delete(session);
    for (const [other, blockers] of awaited) if (blockers.delete(session) && blockers.size === 0) free.push(other);
  }
  return stuck;
}

export class WaitGraph {
  readonly #bySession: ReadonlyMap<string, Edge[]>;

  constructor(readonly edges: ReadonlyMap<string, Edge>) {
    this.#bySession = stuckSessions(edges.values());
  }

  /** Whether it would leave a cycle by passing a queue, and is the latest wait in that cycle which could. */
  mayPass(last: Edge): boolean {
    const follow = (edge: Edge) => [...edge.blockers, ...(isBefore(edge, last) ? edge.passable : [])];
    return !!this.#cycle(last, last.passable, follow);
  }

  /** A cycle of single statements, of which this has waited least. So the one that has waited longest gets through. */
  crossingAt(last: Edge): Edge[] | undefined {
    const ageOf = ({ session }: Edge) => ({
      id: session,
      since: Math.min(...(this.#bySession.get(session) ?? []).map(({ firstSince }) => firstSince)),
    });
    return this.#cycle(last, this.#crossed(last), (edge) =>
      isBefore(ageOf(edge), ageOf(last)) ? this.#crossed(edge) : [],
    );
  }

  /** A cycle that only a failure can end, in which this is the latest wait. */
  deadlockAt(last: Edge): Edge[] | undefined {
    const cycle = this.#cycle(last, last.blockers, (edge) => (isBefore(edge, last) ? edge.blockers : []));
    return cycle?.every((edge, i) => this.#crossed(edge).includes(sessionAfter(cycle, i))) ? undefined : cycle;
  }

  /** The blockers that took the row in a statement that is itself waiting for a row of the same table. */
  #crossed({ row, blockers }: Edge): string[] {
    return blockers.filter((session, i) =>
      this.#bySession
        .get(session)
        ?.some(
          ({ row: theirs }) =>
            row && theirs && row.table === theirs.table && must(row.firstStatements[i]) >= theirs.statement,
        ),
    );
  }

  /** The waits that lead from one of `starts` back to `last`, along the blockers that `follow` gives. */
  #cycle(last: Edge, starts: readonly string[], follow: (edge: Edge) => readonly string[]): Edge[] | undefined {
    const paths = new Map(starts.map((session) => [session, [last]]));
    for (const [session, path] of paths) {
      if (session === last.session) return path;
      for (const edge of this.#bySession.get(session) ?? [])
        for (const blocker of follow(edge)) if (!paths.has(blocker)) paths.set(blocker, [...path, edge]);
    }
    return undefined;
  }
}

export const sessionAfter = (cycle: readonly Edge[], i: number): string => must(cycle[(i + 1) % cycle.length]).session;
