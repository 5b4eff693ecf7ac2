import type { CopyStmt } from 'libpg-query';
import { type Encoding, encodingNamed, findEncoding, UTF8 } from '../../catalog/encodings.ts';
import type { Env } from '../../catalog/env.ts';
import { invalidParameter, SqlError, SqlState } from '../../catalog/errors.ts';
import { ownEntry } from '../../catalog/own-entry.ts';
import { type Ast, allAs, as, itemsOf, literalText, stringsOf, syntaxError } from '../sql/ast.ts';

export type ColumnChoice = readonly string[] | '*';

export interface CopyOptions {
  readonly format: 'text' | 'csv' | 'binary';
  readonly delimiter: string;
  readonly null: string;
  readonly quote: string;
  readonly escape: string;
  readonly header: boolean | 'match';
  readonly freeze: boolean;
  readonly encoding: Encoding;
  readonly forceQuote: ColumnChoice;
  readonly forceNotNull: ColumnChoice;
  readonly forceNull: ColumnChoice;
}

const CSV_ONLY = ['quote', 'escape', 'force_quote', 'force_not_null', 'force_null'];
const KNOWN = ['format', 'freeze', 'delimiter', 'null', 'header', 'encoding', 'convert_selectively', ...CSV_ONLY];
const BOOLEANS: Readonly<Record<string, boolean>> = {
  true: true,
  on: true,
  1: true,
  false: false,
  off: false,
  0: false,
};

const refused = (message: string) => new SqlError(SqlState.featureNotSupported, message);

/** The options as written, each at most once. */
class Written extends Map<string, Ast | undefined> {
  static of(nodes: readonly Ast[] | undefined): Written {
    const written = new Written();
    for (const { defname = '', arg, location } of allAs(nodes, 'DefElem')) {
      if (!KNOWN.includes(defname)) throw syntaxError(`option "${defname}" not recognized`, location);
      if (written.has(defname)) throw syntaxError('conflicting or redundant options', location);
      written.set(defname, arg);
    }
    return written;
  }

  text(name: string): string | undefined {
    const value = literalText(this.get(name));
    if (value === undefined && this.has(name)) throw syntaxError(`${name} requires a parameter`);
    return value;
  }

  flag(name: string): boolean {
    const value = this.has(name) && ownEntry(BOOLEANS, literalText(this.get(name))?.toLowerCase() ?? 'true');
    if (value === undefined)
      throw syntaxError(`${name} requires a Boolean value${name === 'header' ? ' or "match"' : ''}`);
    return value;
  }

  columns(name: string): ColumnChoice {
    const arg = this.get(name);
    if (as(arg, 'A_Star')) return '*';
    if (this.has(name) && !as(arg, 'List'))
      throw invalidParameter(`argument to option "${name}" must be a list of column names`);
    return stringsOf(itemsOf(arg));
  }
}

function checkCombination(options: CopyOptions, written: Written, isFrom: boolean): void {
  const { format, delimiter, quote } = options;
  for (const name of format === 'binary' ? ['delimiter', 'null'] : [])
    if (written.has(name)) throw syntaxError(`cannot specify ${name.toUpperCase()} in BINARY mode`);
  for (const name of ['delimiter', 'quote', 'escape'] as const)
    if (Buffer.byteLength(options[name]) !== 1) throw refused(`COPY ${name} must be a single one-byte character`);
  if (/[\r\n]/.test(delimiter)) throw invalidParameter('COPY delimiter cannot be newline or carriage return');
  if (/[\r\n]/.test(options.null))
    throw invalidParameter('COPY null representation cannot use newline or carriage return');
  if (format !== 'csv' && /[\\.a-z\d]/.test(delimiter))
    throw invalidParameter(`COPY delimiter cannot be "${delimiter}"`);
  if (format === 'binary' && options.header) throw refused('cannot specify HEADER in BINARY mode');
  if (options.header === 'match' && !isFrom) throw refused('cannot use "match" with HEADER in COPY TO');
  for (const name of CSV_ONLY.filter((option) => written.has(option))) {
    const subject = `COPY ${name.replaceAll('_', ' ')}`;
    if (format !== 'csv') throw refused(`${subject} available only in CSV mode`);
    if (name.startsWith('force') && isFrom === (name === 'force_quote'))
      throw refused(`${subject} only available using COPY ${isFrom ? 'TO' : 'FROM'}`);
  }
  if (format === 'csv' && delimiter === quote) throw invalidParameter('COPY delimiter and quote must be different');
  if (options.null.includes(delimiter)) throw refused('COPY delimiter must not appear in the NULL specification');
  if (format === 'csv' && options.null.includes(quote))
    throw refused('CSV quote character must not appear in the NULL specification');
}

export function copyOptions(env: Env, { options: nodes, is_from = false }: CopyStmt): CopyOptions {
  const written = Written.of(nodes);
  const format = written.text('format') ?? 'text';
  if (format !== 'text' && format !== 'csv' && format !== 'binary')
    throw invalidParameter(`COPY format "${format}" not recognized`);
  const encoding = findEncoding(encodingNamed(written.text('encoding') ?? env.settings.text('client_encoding')));
  if (!encoding && written.has('encoding'))
    throw invalidParameter('argument to option "encoding" must be a valid encoding name');
  const quote = written.text('quote') ?? '"';
  const options: CopyOptions = {
    format,
    delimiter: written.text('delimiter') ?? (format === 'csv' ? ',' : '\t'),
    null: written.text('null') ?? (format === 'csv' ? '' : '\\N'),
    quote,
    escape: written.text('escape') ?? quote,
    header: literalText(written.get('header'))?.toLowerCase() === 'match' ? 'match' : written.flag('header'),
    freeze: written.flag('freeze'),
    encoding: encoding ?? UTF8,
    forceQuote: written.columns('force_quote'),
    forceNotNull: written.columns('force_not_null'),
    forceNull: written.columns('force_null'),
  };
  checkCombination(options, written, is_from);
  return options;
}

/** For each copied column, whether a FORCE option names it. `all` is every column that could have been named. */
export function chosenAmong(choice: ColumnChoice, option: string, copied: readonly string[], all = copied): boolean[] {
  for (const name of choice === '*' ? [] : choice) {
    if (!all.includes(name)) throw new SqlError(SqlState.undefinedColumn, `column "${name}" does not exist`);
    if (!copied.includes(name))
      throw new SqlError(SqlState.invalidColumnReference, `${option} column "${name}" not referenced by COPY`);
  }
  return copied.map((name) => choice === '*' || choice.includes(name));
}

export const badFormat = (message: string, hint?: string): SqlError =>
  new SqlError(SqlState.badCopyFileFormat, message, { hint });

export const BINARY_SIGNATURE = Buffer.from('PGCOPY\n\xff\r\n\0', 'latin1');
