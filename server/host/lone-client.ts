// A client that is alone waits for each answer before it asks again, so whatever wakes a thread is added to every
// statement. While there is no one else to serve, the node spends its idle time to avoid that.

/** After this many messages in a row from one socket, no other is taken to be active. */
const STREAK = 16;
/** A sync that takes longer gains too little from staying on this thread to be worth holding up a newcomer. */
const QUICK_SYNC_MS = 1;
const SMALL_SYNC_BYTES = 64 * 1024;
/** How long to keep looking for the next message before sleeping. */
const LINGER_MS = 0.1;
const MAX_REST = 1024;

export class LoneClient {
  #sender: unknown;
  #streak = 0;
  #syncMs = Infinity;
  /** 0 while not lingering. */
  #lingerUntil = 0;
  /** After lingering in vain, it lets this many chances go by: twice as many each time. */
  #rest = 0;
  #nextRest = 1;

  constructor(
    private readonly now: () => number,
    private readonly soon: (run: () => void) => unknown,
  ) {}

  /** For input on any socket, another node's too. */
  heardFrom(sender: unknown): void {
    this.#streak = sender === this.#sender ? Math.min(STREAK, this.#streak + 1) : 0;
    this.#sender = sender;
    if (this.#lingerUntil > 0) this.#nextRest = Math.ceil(this.#nextRest / 2);
    this.#lingerUntil = 0;
  }

  get isAlone(): boolean {
    return this.#streak === STREAK;
  }

  /** Whether to sync so many bytes on this thread, and spare the two wake-ups of handing it to another. */
  syncsHere(bytes: number): boolean {
    return this.isAlone && bytes <= SMALL_SYNC_BYTES && this.#syncMs < QUICK_SYNC_MS;
  }

  /** One slow sync sends the next several to another thread. */
  noteSync(ms: number): void {
    this.#syncMs = this.#syncMs === Infinity ? ms : Math.max(ms, (3 * this.#syncMs + ms) / 4);
  }

  /** After an answer: keeps the event loop from sleeping for a moment, if the client has been coming back that soon. */
  linger(): void {
    if (!this.isAlone || this.#lingerUntil > 0) return;
    if (this.#rest > 0) return void this.#rest--;
    this.#lingerUntil = this.now() + LINGER_MS;
    this.soon(this.#look);
  }

  readonly #look = (): void => {
    if (this.#lingerUntil === 0) return;
    if (this.now() < this.#lingerUntil) return void this.soon(this.#look);
    this.#lingerUntil = 0;
    this.#rest = this.#nextRest;
    this.#nextRest = Math.min(MAX_REST, 4 * this.#nextRest);
  };
}

export const loneClient = new LoneClient(() => performance.now(), setImmediate);
