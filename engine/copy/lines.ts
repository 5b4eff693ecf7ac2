// Cuts COPY's text and CSV input into lines, by PostgreSQL's rules. A CSV line may hold quoted line breaks.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { badFormat, type CopyOptions } from './options.ts';

const MAX_LINE_BYTES = 256 * 2 ** 20;
const [LF, CR, BACKSLASH] = [10, 13, 92];

export class LineReader {
  /** Of the line last given or being read, from 1. */
  number = 0;
  /** The line last given has no quote (in CSV) or backslash (in text), so its fields stand as they are. */
  isPlain = true;
  /** The input has ended, or its end marker has come. */
  done = false;
  #text = '';
  #at = 0;
  /** The first line sets it for all. */
  #ending: '\n' | '\r' | '\r\n' | undefined;
  /** Where the next of each kind of character is, so that no stretch of the text is searched twice. */
  #next = { special: -1, lf: -1, cr: -1 };
  #undecoded: Buffer[] = [];
  #undecodedBytes = 0;
  #complete = false;
  /** Raised once the lines before the bad bytes have been read. */
  #badBytes: unknown;
  readonly #csv: boolean;
  readonly #special: string;

  constructor(private readonly options: CopyOptions) {
    this.#csv = options.format === 'csv';
    this.#special = this.#csv ? options.quote : '\\';
  }

  /** Takes more input, or undefined at its end. */
  push(chunk: Buffer | undefined): void {
    const unread = this.#text.length - this.#at;
    if (chunk) {
      this.#undecoded.push(chunk);
      this.#undecodedBytes += chunk.length;
      if (unread + this.#undecodedBytes > MAX_LINE_BYTES) {
        this.number++;
        throw new SqlError(SqlState.programLimitExceeded, 'a line of COPY data is longer than 256 MB');
      }
    }
    // No encoding has a line break inside a character, so input is decoded up to the last one.
    const lastBreak = chunk ? Math.max(chunk.lastIndexOf(LF), chunk.lastIndexOf(CR)) : 0;
    // An unfinished line is scanned again only once the input has doubled, which keeps a huge one linear.
    if (chunk && (lastBreak < 0 || this.#undecodedBytes < unread)) return;
    const bytes = Buffer.concat(this.#undecoded);
    const cut = chunk ? bytes.length - chunk.length + lastBreak + 1 : bytes.length;
    this.#undecoded = [bytes.subarray(cut)];
    this.#undecodedBytes = bytes.length - cut;
    this.#text = this.#text.slice(this.#at) + this.#decode(bytes.subarray(0, cut));
    this.#at = 0;
    this.#next = { special: -1, lf: -1, cr: -1 };
    this.#complete = !chunk && !this.#badBytes;
  }

  /** Undefined if more input is needed, or there is no more. */
  next(): string | undefined {
    if (this.done) return undefined;
    this.number++;
    const line = this.#plainLine() ?? this.#scanLine();
    if (line !== undefined) return line;
    if (this.#badBytes && !this.done) throw this.#badBytes;
    this.number--;
    return undefined;
  }

  #decode(bytes: Buffer): string {
    const { encoding } = this.options;
    try {
      return encoding.decode(bytes);
    } catch {
      let text = '';
      try {
        for (const line of bytes.toString('latin1').split(/(?<=[\r\n])/))
          text += encoding.decode(Buffer.from(line, 'latin1'));
      } catch (error) {
        if (error instanceof SqlError) error.fields.hint = encodingHint(bytes);
        this.#badBytes = error;
      }
      return text;
    }
  }

  #find(character: string): number {
    const found = this.#text.indexOf(character, this.#at);
    return found < 0 ? this.#text.length : found;
  }

  /** Most lines end as the first did and have nothing to unquote, which three searches can tell. */
  #plainLine(): string | undefined {
    const [start, next, ending] = [this.#at, this.#next, this.#ending];
    if (next.special < start) next.special = this.#find(this.#special);
    if (next.cr < start) next.cr = this.#find('\r');
    if (next.lf < start) next.lf = this.#find('\n');
    const end = Math.min(next.lf, next.cr);
    if (!ending || next.special <= end || this.#text.charCodeAt(start) === BACKSLASH) return undefined;
    if (ending === '\n' ? end !== next.lf : !this.#text.startsWith(ending, end)) return undefined;
    this.#at = end + ending.length;
    this.isPlain = true;
    return this.#text.slice(start, end);
  }

  #scanLine(): string | undefined {
    const text = this.#text;
    const quote = this.#csv ? this.options.quote.charCodeAt(0) : -1;
    const escaper = this.#csv && this.options.escape !== this.options.quote ? this.options.escape.charCodeAt(0) : -1;
    let quoted = false;
    let breaksInside = 0;
    this.isPlain = false;
    for (let i = this.#at; i < text.length; i++) {
      const code = text.charCodeAt(i);
      if (code === quote) quoted = !quoted;
      else if (quoted) {
        if (code === (this.#ending === '\r' ? CR : LF)) breaksInside++;
        if (code === escaper && [quote, escaper].includes(text.charCodeAt(i + 1))) i++;
      } else if (code === LF || code === CR) {
        // Whether a line feed follows is not known yet.
        if (code === CR && i + 1 === text.length && !this.#complete && !this.#badBytes) return undefined;
        this.number += breaksInside;
        return this.#take(i, i + this.#endingAt(i).length);
      } else if (code === BACKSLASH && (!this.#csv || i === this.#at)) {
        if (text[i + 1] === '.' && this.#isEndMarker(i + 2)) return this.#finish(i);
        if (!this.#csv) i++;
      }
    }
    return this.#complete ? this.#finish(text.length) : undefined;
  }

  #isEndMarker(after: number): boolean {
    const next = this.#text[after];
    if (next === '\n' || next === '\r') return true;
    if (this.#csv) return false;
    throw badFormat('end-of-copy marker corrupt');
  }

  #endingAt(i: number): string {
    const text = this.#text;
    this.#ending ??= text[i] === '\n' ? '\n' : text[i + 1] === '\n' ? '\r\n' : '\r';
    if (text.startsWith(this.#ending, i)) return this.#ending;
    const [what, escaped] = text[i] === '\n' ? ['newline', '\\n'] : ['carriage return', '\\r'];
    throw badFormat(
      `${this.#csv ? 'unquoted' : 'literal'} ${what} found in data`,
      `Every line must end as the first does. Use ${this.#csv ? 'a quoted CSV field' : `"${escaped}"`} to represent a ${what}.`,
    );
  }

  #take(end: number, next: number): string {
    const line = this.#text.slice(this.#at, end);
    this.#at = next;
    return line;
  }

  #finish(end: number): string | undefined {
    this.done = true;
    return this.#take(end, end) || undefined;
  }
}

function encodingHint(bytes: Buffer): string {
  return bytes.includes(0)
    ? 'The data has zero bytes, as UTF-16 does. Save the file as UTF-8.'
    : "Save the file as UTF-8, or name its encoding, as in ENCODING 'WIN1252'.";
}
