/** A map whose entries go stale unannounced. It looks for them each time that it has doubled, so each costs little. */
export class SweptMap<K, V> extends Map<K, V> {
  #sweepAt: number;

  /** With fewer than `few` entries, it never looks. */
  constructor(private readonly few: number) {
    super();
    this.#sweepAt = few;
  }

  /** Call it as entries are added. It gives the keys that it removed. */
  sweep(staleAmong: (entries: [K, V][]) => [K, V][]): K[] {
    if (this.size < this.#sweepAt) return [];
    const stale = staleAmong([...this]).map(([key]) => key);
    for (const key of stale) this.delete(key);
    this.#sweepAt = Math.max(this.few, 2 * this.size);
    return stale;
  }
}
