// Links as TCP gives them, over a network that delays, loses and repeats packets. A frame is numbered and sent again
// until it gets through, so its receiver sees delay, never disorder. A cut holds frames back in one direction.
const CONNECT_MS = 3000;
const RESEND_MS = 200;

class End {
  open = true;
  #sent = 0;
  #expected = 0;
  #early = new Map();

  constructor(network, process) {
    Object.assign(this, { network, process });
    this.link = {
      maxFrameBytes: 0,
      onFrame() {},
      onClose() {},
      send: (frame) => this.open && this.#transmit(Buffer.from(frame)),
      close: () => this.close(),
    };
    network.ends.add(this);
  }

  close() {
    if (!this.open) return;
    this.open = false;
    this.network.ends.delete(this);
    this.#transmit(null);
    this.process.after(0, () => this.link.onClose());
  }

  #transmit(frame) {
    const number = this.#sent++;
    const { network, process, other } = this;
    if (frame && network.random.chance(network.faults.resetRate)) frame = null;
    network.carry(process.name, other.process.name, () => other.#arrive(number, frame));
  }

  #arrive(number, frame) {
    if (number >= this.#expected) this.#early.set(number, frame);
    while (this.#early.has(this.#expected)) {
      const next = this.#early.get(this.#expected);
      this.#early.delete(this.#expected++);
      this.process.after(0, () => {
        if (!next || next.length > this.link.maxFrameBytes) this.close();
        else if (this.open) this.link.onFrame(next);
      });
    }
  }
}

export class SimulatedNetwork {
  ends = new Set();
  #listeners = new Map();
  #cuts = new Set();

  /** `faults` may be changed at any time. `resetRate` is the share of frames that break their link. */
  constructor(scheduler, random, faults) {
    Object.assign(this, { scheduler, random });
    this.faults = { delayMs: [0.05, 1], lossRate: 0, repeatRate: 0, resetRate: 0, ...faults };
  }

  cut(from, to) {
    this.#cuts.add(`${from}>${to}`);
  }

  heal() {
    this.#cuts.clear();
  }

  carry(from, to, arrive) {
    const { scheduler, random, faults } = this;
    if (this.#cuts.has(`${from}>${to}`) || random.chance(faults.lossRate))
      return void scheduler.after(RESEND_MS, () => this.carry(from, to, arrive));
    scheduler.after(random.between(...faults.delayMs), arrive);
    if (random.chance(faults.repeatRate)) scheduler.after(random.between(0, RESEND_MS), arrive);
  }

  /** A killed process's kernel closes its links. One that loses power just falls silent. */
  disconnect(process, silently) {
    for (const end of this.ends) {
      if (end.process !== process) continue;
      if (silently) this.ends.delete(end);
      else end.close();
    }
  }

  /** The `Network` that one process sees. An address is `NAME:PORT`. */
  seenBy(process) {
    return {
      listen: async (address, accept) => {
        this.#listeners.set(address, { process, accept });
        return { address, close: () => void this.#listeners.delete(address) };
      },
      connect: (address) =>
        new Promise((resolve, reject) => {
          let waiting = true;
          const target = address.split(':')[0];
          const settle = (outcome) => {
            if (waiting) outcome();
            waiting = false;
          };
          process.after(CONNECT_MS, () => settle(() => reject(new Error(`connect to ${address} timed out`))));
          const answer = () => {
            const listener = this.#listeners.get(address);
            if (!listener?.process.alive) return reject(new Error(`connect to ${address} was refused`));
            const [near, far] = [new End(this, process), new End(this, listener.process)];
            [near.other, far.other] = [far, near];
            listener.process.after(0, () => listener.accept(far.link));
            resolve(near.link);
          };
          const reply = () => this.carry(target, process.name, () => process.deliver(() => settle(answer)));
          this.carry(process.name, target, reply);
        }),
    };
  }
}
