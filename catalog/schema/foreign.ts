// The definitions of attached sources. Like all in the catalog, they are plain data and are stored.
import type { Check, Column, ForeignKey, Index, ObjectBase, Oid } from './objects.ts';
import type { NodeName } from './placement.ts';

export type Options = Readonly<Record<string, string>>;

/** `options` may hold a password, which only a superuser may see. */
export interface UserMapping {
  readonly oid: Oid;
  /** 0 for PUBLIC. */
  readonly role: Oid;
  readonly options: Options;
}

/** One IMPORT FOREIGN SCHEMA, kept so that the local schema can follow the source's. */
export interface SchemaImport {
  readonly schema: Oid;
  readonly remoteSchema: string;
  /** From LIMIT TO. */
  readonly only?: readonly string[];
  /** Tables already offered, or left out by EXCEPT. One that was dropped here stays dropped. */
  readonly seen: readonly string[];
  /** Made by `--attach`. */
  readonly attached: boolean;
}

export interface Server extends ObjectBase {
  readonly kind: 'server';
  readonly wrapper: string;
  /** Never holds a credential. */
  readonly options: Options;
  readonly mappings: readonly UserMapping[];
  readonly imports: readonly SchemaImport[];
  /** A glob's known files on each node, as paths below its fixed prefix. One that has gone is unavailable. */
  readonly files?: Readonly<Record<NodeName, readonly string[]>>;
}

/** How a SQLite column writes its values, where a type has several ways. */
export interface Spelling {
  readonly form: 'number' | 'text' | 'blob' | 'seconds' | 'milliseconds' | 'julian';
  /** A stored value to imitate, such as `2024-01-01T00:00:00.000Z` or `TRUE`. */
  readonly like?: string;
}

export interface ForeignColumn extends Column {
  /** Absent for a glob's `_source`. */
  readonly remoteName?: string;
  /** The type as the source declares it. */
  readonly declared?: string;
  readonly remoteCollation?: string;
  readonly spelling?: Spelling;
  /**
   * Absent if the source orders it as Skerry does. It may get only `equality` right, or nothing `until cast`, or be
   * in an encoding that `never` agrees.
   */
  readonly compares?: 'equality' | 'until cast' | 'never';
  /** The source computes it, so it cannot be written. */
  readonly computed?: boolean;
  /** A user chose the type, so a refresh keeps it. */
  readonly overridden?: boolean;
  /** Why the type is not the declared one. */
  readonly note?: string;
  readonly distinct?: number;
}

export interface ForeignTable extends ObjectBase {
  readonly kind: 'foreignTable';
  readonly server: Oid;
  readonly remoteName: string;
  readonly remoteSchema?: string;
  /** `attached` reports as an ordinary table or view, and the others as a foreign table. `declared` never changes by itself. */
  readonly origin: 'attached' | 'imported' | 'declared';
  readonly isView: boolean;
  /** In order of number, dropped ones included. */
  readonly columns: readonly ForeignColumn[];
  /** These three are for tools and costing, and no answer rests on them. */
  readonly indexes: readonly Index[];
  readonly foreignKeys: readonly ForeignKey[];
  readonly checks: readonly Check[];
  /** A view's text, in the source's dialect. */
  readonly definition?: string;
  readonly options: Options;
  /** Why it cannot be read. */
  readonly problem?: string;
  readonly estimatedRows: number;
}
