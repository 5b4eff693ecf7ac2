import type { Coordinator, LeaseId, Versioned, Watcher } from './coordinator.ts';

/** A coordinator that lives elsewhere, and is called by the names of its methods. */
export abstract class RelayedCoordinator implements Coordinator {
  get = (key: string) => this.call<Versioned | undefined>('get', [key]);
  compareAndSwap = (...args: [string, number, string]) => this.call<boolean>('compareAndSwap', args);
  grantLease = (...args: [string, string, number]) => this.call<LeaseId | undefined>('grantLease', args);
  renewLease = (id: LeaseId) => this.call<boolean>('renewLease', [id]);
  revokeLease = (id: LeaseId) => this.call<void>('revokeLease', [id]);

  abstract watch(watcher: Watcher): Promise<void>;
  abstract close(): void;
  protected abstract call<T>(method: string, args: unknown[]): Promise<T>;
}
