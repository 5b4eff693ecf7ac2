// How one file's column is read inside a pushed statement. SQLite lets any column hold any value, so a column is
// checked as it is read, unless it is known to be clean. A check hides the column from its indexes, so conditions
// also get a plain form that an index can serve, and that keeps every row that the exact form would.
import { quoteName } from '../../../catalog/schema/quote.ts';
import type { ColumnTerm } from '../query.ts';
import { isInteger, isText, isTime, TYPE } from '../types.ts';
import { EXACT_REALS, type FastPath, fastPathOf } from './forms.ts';
import { affinityOf, type ColumnShape, fold, type TableShape } from './shape.ts';

/** What a statement may ask of the file that it is written for. */
export interface FileFacts {
  /** A condition on the rowid, if only some rows are to be read. */
  readonly part?: string;
  /** Undefined if the file has no such table. */
  shapeOf(table: string): TableShape | undefined;
  /** Whether no row meets the condition. The answer is kept until the file changes. */
  noneMatch(table: string, condition: string): boolean;
  /** The same, but false unless the answer is at hand or worth a pass over the table. */
  knownNoneMatch(table: string, condition: string): boolean;
}

export class ColumnSql {
  /** As stored. */
  readonly raw: string;
  readonly #fast: FastPath | undefined;
  readonly #bare: string;
  readonly #table: TableShape | undefined;
  readonly #shape: ColumnShape | undefined;

  /** Without `facts`, the SQL suits any file that has the column. `slot` names the column to `skerry_read`. */
  constructor(
    readonly term: ColumnTerm,
    readonly table: string,
    private readonly slot: number,
    private readonly facts?: FileFacts,
  ) {
    const name = term.column.remoteName ?? '';
    this.#fast = fastPathOf(term.column);
    this.#bare = quoteName(name);
    this.#table = facts?.shapeOf(table);
    this.#shape = this.#table?.columns.get(fold(name));
    this.raw = facts && !this.#shape ? 'NULL' : `t${term.table}.${this.#bare}`;
  }

  get hasFastPath(): boolean {
    return this.exists && this.#fast !== undefined;
  }

  get exists(): boolean {
    return this.raw !== 'NULL';
  }

  /** In its working form. */
  get value(): string {
    if (!this.exists) return 'NULL';
    if (!this.#fast || !this.isClean) return this.checked(this.raw);
    if (isText(this.term.type)) return this.raw + this.bytewise;
    if (this.term.type === TYPE.float8 && this.#affinity !== 'real') return `(${this.raw} + 0.0)`;
    const value = this.#fast.value(this.raw);
    return value === this.raw ? value : `(${value})`;
  }

  /** The working form of one of its stored values. */
  checked(c: string): string {
    const slowly = `WHEN ${c} IS NOT NULL THEN skerry_read(${this.slot}, ${c}) END`;
    if (!this.#fast) return `CASE ${slowly}`;
    return `CASE WHEN ${this.#fast.test(c)} THEN ${this.#fast.value(c)}${this.term.type === TYPE.float8 ? ' + 0.0' : ''} ${slowly}`;
  }

  /** Every value takes the fast path. */
  get isClean(): boolean {
    const { type } = this.term;
    const shape = this.#shape;
    if (!shape || !this.#fast || !this.#hasFitAffinity) return false;
    if (type === TYPE.int8 && shape === this.#table?.rowidAlias) return true;
    const enforced = this.#table?.strict && !shape.hidden ? this.#affinity : undefined;
    if ((enforced === 'integer' && type === TYPE.int8) || (enforced === 'text' && isText(type))) return true;
    // The strays of these types are all that would fail, and an index finds them at once.
    if ((isText(type) || type === TYPE.float8) && this.#leadsIndex) return !this.#hasStrays;
    return this.facts?.knownNoneMatch(this.table, this.unclean) ?? false;
  }

  /** The stored column, if it is indexed and sorts as its values do. */
  get ordered(): string | undefined {
    if (!this.#leadsIndex || !this.#hasFitAffinity || !this.#fast) return undefined;
    const inOrder = this.#comparesAsStored ? !this.#hasStrays : this.facts?.noneMatch(this.table, this.unclean);
    return inOrder ? this.raw + this.bytewise : undefined;
  }

  /** Whether a plain condition on it could use an index. */
  get isIndexed(): boolean {
    const isKey = ({ name }: { name: string | null }) => name === this.#shape?.name;
    return (
      !!this.#shape &&
      this.#hasFitAffinity &&
      (this.#leadsIndex || this.#table?.kind === 'view' || !!this.#table?.indexes.some(({ keys }) => keys.some(isKey)))
    );
  }

  /** Widens a plain condition to the values that are stored out of order, such as a number written as text. */
  orStray(condition: string): string {
    if (this.#leadsIndex && !this.#hasStrays) return condition;
    return `(${[condition, ...this.#strays(this.raw)].join(' OR ')})`;
  }

  /** Makes text compare as bytes. It is left out where it can be, since SQLite uses no index for an OR that has one. */
  get bytewise(): string {
    return isText(this.term.type) && this.#table?.mayCollate !== false ? ' COLLATE BINARY' : '';
  }

  /** For a test of equality: NOCASE and RTRIM find all that BINARY would, so their indexes serve too. */
  get collation(): string {
    if (!isText(this.term.type)) return '';
    const keys = (this.#table?.indexes ?? []).flatMap(({ keys }) => keys).filter((k) => k.name === this.#shape?.name);
    const found = ['BINARY', 'NOCASE', 'RTRIM'].find((name) => keys.some(({ coll }) => coll.toUpperCase() === name));
    return found && found !== 'BINARY' ? ` COLLATE ${found}` : this.bytewise;
  }

  get #comparesAsStored(): boolean {
    const { type, scale } = this.term;
    return isInteger(type) || isText(type) || type === TYPE.float8 || (type === TYPE.numeric && scale === undefined);
  }

  get #affinity() {
    return affinityOf(this.#shape?.type === 'ANY' && this.#table?.strict ? '' : (this.#shape?.type ?? ''));
  }

  /** A column's affinity converts what it is compared with, and decides whether a number can be stored as text. */
  get #hasFitAffinity(): boolean {
    const isNumeric = this.#affinity !== 'text' && this.#affinity !== 'none';
    if (isTime(this.term.type)) return isNumeric || this.term.column.spelling?.form === 'text';
    return isText(this.term.type) ? !isNumeric : this.#affinity !== 'text';
  }

  get storesNumbersAsNumbers(): boolean {
    return this.#affinity !== 'text' && this.#affinity !== 'none';
  }

  get #leadsIndex(): boolean {
    const shape = this.#shape;
    if (!shape) return false;
    const serves = (key?: { name: string | null; coll: string }) =>
      key?.name === shape.name && key.coll.toUpperCase() === (this.collation.slice(9) || 'BINARY');
    return shape === this.#table?.rowidAlias || !!this.#table?.indexes.some((i) => !i.partial && serves(i.keys[0]));
  }

  #strays(c: string): string[] {
    const { type } = this.term;
    if (isText(type)) return [`${c}${this.collation} < ''`, `${c}${this.collation} >= x''`];
    return isInteger(type) ? [`${c} >= ''`] : [`${c} > ${EXACT_REALS}`, `${c} < -${EXACT_REALS}`];
  }

  get #hasStrays(): boolean {
    if (this.#shape === this.#table?.rowidAlias && isInteger(this.term.type)) return false;
    return !this.#strays(this.#bare).every((condition) => this.facts?.noneMatch(this.table, condition));
  }

  get unclean(): string {
    return `(${this.#fast?.test(this.#bare)}) IS NOT 1 AND ${this.#bare} IS NOT NULL`;
  }
}
