import type { SqlError } from '../../catalog/errors.ts';
import type { CopyClient } from '../copy/channel.ts';

export interface Notification {
  /** The process id of the session that sent it. */
  readonly sender: number;
  readonly channel: string;
  readonly payload: string;
}

/** What the engine may ask of whoever is at the other end of a session. */
export interface Client {
  readonly copy: CopyClient;
  /** What a CancelRequest must know. */
  readonly secret: number;
  readonly isBusy: boolean;
  readonly peer: { readonly address?: string; readonly port?: number };
  readonly local: { readonly address?: string; readonly port?: number };
  readonly tls: { readonly version: string; readonly cipher: string } | undefined;
  /** Sends it once the session is between transactions. */
  notify(notification: Notification): void;
  /** Stops what is running, unless that is a commit, and then closes the connection. */
  end(reason: SqlError): void;
}
