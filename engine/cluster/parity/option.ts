// The storage option `parity`.
import { invalidParameter, SqlError, SqlState } from '../../../catalog/errors.ts';
import type { NodeName, StoreId } from '../../../catalog/schema/placement.ts';
import { MAX_MEMBERS } from '../../../storage/parity/code.ts';
import { parityStoreId } from './group.ts';

const MAX_PARITY_NODES = 4;
const MAX_FOLDER_NAME = 255;
/** With `auto`, a table gains a parity node each time that it has grown by this factor. */
const GROWTH_PER_PARITY_NODE = 4;

export interface ParityOption {
  readonly k: number;
  readonly m: number | 'auto';
  /** How many nodes it takes to begin with. */
  readonly nodes: number;
}

export function parseParity(text: string): ParityOption {
  const [, data, parity = ''] = /^\s*(\d+)\s*\+\s*(\d+|auto)\s*$/i.exec(text) ?? [];
  const [k, m] = [Number(data), /^\d/.test(parity) ? Number(parity) : ('auto' as const)];
  const least = m === 'auto' ? 1 : m;
  if (k >= 1 && k <= MAX_MEMBERS && least >= 1 && least <= MAX_PARITY_NODES) return { k, m, nodes: k + least };
  throw invalidParameter(`parity must be 'k+m' or 'k+auto', such as '4+2'`, {
    detail: `k may be from 1 to ${MAX_MEMBERS}, and m from 1 to ${MAX_PARITY_NODES}.`,
  });
}

/** Enough for the members of a group to be about as large as each other. Hash buckets are equal only in powers of two. */
function firstFragments(k: number): number {
  const power = 2 ** Math.ceil(Math.log2(k));
  return power === k ? k : 4 * power;
}

/** The m of `k+auto`, for a table of so many fragments. */
export function autoParity(k: number, fragments: number): number {
  let m = 1;
  for (let limit = firstFragments(k); fragments > limit; limit *= GROWTH_PER_PARITY_NODE) m++;
  return Math.min(m, MAX_PARITY_NODES);
}

/** The nodes, in whole groups, that take fragments. The rest hold parity, or are spares. */
export function spreadWithParity({ k, m, nodes: needed }: ParityOption, all: readonly NodeName[], isNamed: boolean) {
  const nodes = all.slice(0, k * Math.floor((all.length - needed) / k + 1));
  const storeAt = (position: number): StoreId => {
    const at = position % nodes.length;
    const first = at - (at % k);
    const store = parityStoreId(nodes[at] as NodeName, nodes.slice(first, first + k), m, isNamed ? all : undefined);
    if (store.length <= MAX_FOLDER_NAME) return store;
    throw new SqlError(SqlState.programLimitExceeded, `the names of ${k} such nodes are too long for one group`, {
      detail: `A store is named for its group's nodes, in at most ${MAX_FOLDER_NAME} characters.`,
    });
  };
  return { nodes, fragments: firstFragments(k), storeAt };
}
