/** When a store moves changes out of memory. Tests lower these, to spill with few rows. */
export const spillLimits = {
  /** A transaction that has written or locked this many keys is large: its changes end up in runs. */
  largeKeys: 4096,
  /** What one transaction may keep in memory. */
  transactionBytes: 12 * 2 ** 20,
  /** What a store's commits may keep in memory while they wait for the base. */
  committedBytes: 24 * 2 ** 20,
  /** Fewer records than this are not worth a block. */
  blockRecords: 32,
  /** More runs than this, in one transaction's tree or in a store's history, are merged. */
  runs: 16,
};

export function setDeltaMemory(megabytes: number): void {
  spillLimits.committedBytes = Math.max(1, megabytes) * 2 ** 20;
  spillLimits.transactionBytes = spillLimits.committedBytes / 2;
}
