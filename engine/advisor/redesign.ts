// Picks among proposals greedily, each judged on top of those already picked, so that no two claim the same gain.
import type { Oid } from '../../catalog/schema/objects.ts';
import type { Task } from '../../storage/stream.ts';
import { type Advice, LEAST } from './advice.ts';
import { idleIndexes, newIndexes } from './indexes.ts';
import { clusterings, distributions } from './layouts.ts';
import type { Proposal } from './proposal.ts';
import { type Design, type Verdict, type WhatIf, withTables } from './what-if.ts';

const MAX_PICKS = 32;
/** Among proposals whose gains are this close, the earlier is taken: it is the simpler one. */
const TIE = 0.02;

function isWorthIt({ least, kind }: Proposal, { gain, before, calls, loss }: Verdict): boolean {
  // Without the index some statement would be slower, and it may be one that someone waits for.
  if (kind === 'drop index' && loss > 0.01 * gain) return false;
  return Math.round(calls) >= LEAST.calls && gain >= Math.max(LEAST.gain, least.share * before, least.perCall * calls);
}

class Search {
  picked: Proposal[] = [];
  design: Design = new Map();
  /** For each proposal and the tables that it starts from, those that it gives. So costs are found again by identity. */
  readonly #applied = new Map<Proposal, [from: unknown[], to: ReturnType<Proposal['apply']>]>();

  constructor(private readonly whatIf: WhatIf) {}

  #apply(proposal: Proposal, design: Design) {
    const [from, to] = this.#applied.get(proposal) ?? [];
    if (to?.every(({ oid }, i) => design.get(oid) === from?.[i])) return to;
    const tables = proposal.apply(design);
    this.#applied.set(proposal, [tables.map(({ oid }) => design.get(oid)), tables]);
    return tables;
  }

  #designOf(proposals: readonly Proposal[]): Design {
    return proposals.reduce<Design>((design, proposal) => withTables(design, this.#apply(proposal, design)), new Map());
  }

  /** With `onePerTable`, a table that one has changed is closed to the rest. */
  *pick(proposals: readonly Proposal[], onePerTable = false): Task<void> {
    const closed = new Set<Oid>();
    for (let left = proposals.filter((proposal) => !this.picked.includes(proposal)); this.picked.length < MAX_PICKS; ) {
      const worthy: [Proposal, number][] = [];
      for (const proposal of left.filter(({ tables }) => !tables.some(({ oid }) => closed.has(oid)))) {
        const verdict = yield* this.whatIf.compare(this.design, this.#apply(proposal, this.design));
        if (isWorthIt(proposal, verdict)) worthy.push([proposal, verdict.gain]);
      }
      const most = Math.max(...worthy.map(([, gain]) => gain));
      const [best] = worthy.find(([, gain]) => gain >= most * (1 - TIE)) ?? [];
      if (!best) return;
      const changed = this.#apply(best, this.design);
      if (onePerTable) for (const { oid } of changed) closed.add(oid);
      this.design = withTables(this.design, changed);
      this.picked.push(best);
      left = left.filter((proposal) => proposal !== best);
    }
  }

  /** Takes out each that later ones have made needless. */
  *prune(): Task<void> {
    for (const proposal of [...this.picked]) {
      const others = this.picked.filter((other) => other !== proposal);
      const design = this.#designOf(others);
      if (
        proposal.kind !== 'add index' ||
        isWorthIt(proposal, yield* this.whatIf.compare(design, this.#apply(proposal, design)))
      )
        continue;
      [this.picked, this.design] = [others, design];
    }
  }

  *advice(): Task<Advice[]> {
    const all: Advice[] = [];
    for (const [i, proposal] of this.picked.entries()) {
      const design = this.#designOf(this.picked.slice(0, i));
      const verdict = yield* this.whatIf.compare(design, this.#apply(proposal, design));
      all.push({ ...proposal, reason: proposal.reason(verdict), gain: verdict.gain, before: verdict.before });
    }
    return all;
  }
}

/** Indexes come first, as the cheapest change. A table is rewritten only for what they leave to be gained. */
export function* redesign(whatIf: WhatIf): Task<{ advice: Advice[]; design: Design }> {
  const { tables, jobsOn, isWhole } = whatIf.workload;
  const used = tables.filter(({ oid }) => jobsOn(oid).length > 0);
  const indexes = used.flatMap((table) => newIndexes(whatIf, table));
  const search = new Search(whatIf);
  yield* search.pick(indexes);
  if (isWhole) {
    yield* search.pick(
      used.flatMap((table) => distributions(whatIf, table)),
      true,
    );
    yield* search.pick(
      used.flatMap((table) => clusterings(whatIf, table)),
      true,
    );
    yield* search.pick(indexes);
  }
  yield* search.prune();
  yield* search.pick(used.flatMap((table) => idleIndexes(whatIf, table)));
  return { advice: yield* search.advice(), design: search.design };
}
