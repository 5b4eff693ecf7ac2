// What the server and the page say to each other.

/** Each value is PostgreSQL's text for it. */
export type TextRow = readonly (string | null)[];

export interface Answer {
  readonly tag: string;
  readonly columns: readonly string[];
  /** The first of them. */
  readonly rows: readonly TextRow[];
  readonly rowCount: number;
  /** For each row, `skerry.row_is_exact()`. Absent where the statement has no place for that call. */
  readonly exact?: readonly boolean[];
  /** What `skerry.last_result` says, if the answer is partial. */
  readonly label?: {
    readonly cardinality: string;
    readonly nonCredible: readonly string[];
    readonly bounds: Readonly<Record<string, 'lower' | 'upper'>>;
  };
}

export interface Outcome {
  /** Of the last statement. */
  readonly answer?: Answer;
  readonly error?: {
    readonly code: string;
    readonly message: string;
    readonly detail?: string;
    readonly hint?: string;
  };
  readonly notices: readonly string[];
  readonly ms: number;
}

export interface Identity {
  readonly user: string;
  readonly database: string;
  readonly node: string;
  readonly mayCauseFaults: boolean;
}
