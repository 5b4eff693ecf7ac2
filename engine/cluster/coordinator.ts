export interface Versioned {
  readonly value: string;
  /** Rises with each write of the key. */
  readonly revision: number;
}

/** The little state that all nodes must agree on. Skerry writes no consensus, and takes this from elsewhere. */
export interface Coordinator {
  get(key: string): Promise<Versioned | undefined>;
  /** Writes only if the key is still at `revision`, where 0 means absent. */
  compareAndSwap(key: string, revision: number, value: string): Promise<boolean>;
  /** Reports every key before it resolves, and each write from then on, in order. */
  watch(onChange: (key: string, value: string) => void): Promise<void>;
  close(): void;
}

/** Applies `change` until it wins the race, and gives the value that it replaced. */
export async function update<T>(
  coordinator: Coordinator,
  key: string,
  change: (current: T | undefined) => T,
): Promise<T | undefined> {
  for (;;) {
    const found = await coordinator.get(key);
    const current = found && (JSON.parse(found.value) as T);
    const value = JSON.stringify(change(current));
    if (value === found?.value || (await coordinator.compareAndSwap(key, found?.revision ?? 0, value))) return current;
  }
}
