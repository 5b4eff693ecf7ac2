// Names the likely cause of a line that COPY refused. A hint never changes what is accepted.
import type { SqlType } from '../../catalog/types/type.ts';
import type { CopyOptions } from './options.ts';

interface Refused {
  readonly line: string;
  readonly number: number;
  /** Set if one value was refused, and not the shape of the line. */
  readonly field: string | null | undefined;
  readonly type: SqlType | undefined;
  readonly names: readonly string[];
  readonly options: CopyOptions;
}

const DELIMITERS = { ',': "','", ';': "';'", '\t': "E'\\t'", '|': "'|'" };

function lineHint({ line, number, names, options }: Refused): string | undefined {
  if (line.startsWith('\ufeff'))
    return 'The file starts with a byte order mark. Save it without one, or skip its first line with HEADER.';
  if (/^[\s,;]*$/.test(line)) return 'The line is empty. Remove empty lines from the file.';
  if (/^sep=.$/.test(line)) return 'Remove this line, which a spreadsheet added, and give DELIMITER instead.';
  if (line.startsWith('#')) return 'COPY has no comment lines. Remove them from the file.';
  const count = (delimiter: string) => line.replace(/"[^"]*"/g, '').split(delimiter).length;
  if (count(options.delimiter) !== names.length) {
    for (const [delimiter, literal] of Object.entries(DELIMITERS))
      if (names.length > 1 && count(delimiter) === names.length) return `The fields seem to need DELIMITER ${literal}.`;
  }
  const words = line.toLowerCase().split(/[^\p{L}\d_]+/u);
  const isHeader = names.filter((name) => words.includes(name.toLowerCase())).length > names.length / 2;
  if (isHeader && number === 1)
    return options.header ? undefined : 'The line looks like a header. Skip it with HEADER.';
  if (isHeader) return 'The line looks like a header. HEADER skips only the first line, so remove any others.';
  if (count(options.delimiter) === names.length) return undefined;
  if (count(options.delimiter) > names.length && line.endsWith(options.delimiter))
    return 'The line ends with a delimiter, which makes one more field.';
  return `The line has ${count(options.delimiter)} fields, for ${names.length} columns.`;
}

function valueHint({ field, type, options }: Refused): string | undefined {
  if (typeof field !== 'string') return undefined;
  if (field === '' && options.format === 'csv')
    return 'A quoted empty field is not NULL, unless FORCE_NULL names its column.';
  if (/^(|null|n\/?a|none|-|\\N)$/i.test(field)) return `If this stands for no value, give NULL '${field}'.`;
  if (/^\s*".*"$/.test(field) && options.format === 'text') return 'The field is quoted. Give FORMAT csv.';
  if (field.trim() === '') return 'The field holds only spaces. Remove them, and any space after a delimiter.';
  if (type?.category === 'D' && /^\s*\d\d?[./-]\d\d?[./-]\d{2,4}\b/.test(field))
    return "If the file's dates have the day first, SET datestyle = 'ISO, DMY'.";
  if (type?.category === 'D' && /^[\d.]+$/.test(field))
    return "This looks like a spreadsheet's day number. Format the column as a date before saving.";
  if (type?.category === 'N' && /\d[,\s'’]\d|[%\p{Sc}]/u.test(field))
    return 'Write numbers with a decimal point, and with no thousands separator or symbol.';
  return undefined;
}

export const hintFor = (refused: Refused): string | undefined => lineHint(refused) ?? valueHint(refused);
