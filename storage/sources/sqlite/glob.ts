// Finds the files of a pattern: `*`, `?`, `[a-z]` and `{a,b}` within a name, and `**` for any depth of folders.
import { existsSync } from 'node:fs';
import fs from 'node:fs/promises';
import path from 'node:path';

const WILDCARD = /[*?]|\[.+\]|\{.*,.*\}/;
/** A wildcard's first character stands for itself when it is alone in brackets. */
const QUOTED = /\[([*?[{])\]/g;
const SIDE_FILE = /-(wal|shm|journal)$/;
/** A folder's time of change says nothing about changes made within the same tick. */
const SETTLED_MS = 2000;

/** As much of an absolute path as names a file or a folder. That is no pattern, whatever characters it has. */
const existingPart = (file: string): string => (existsSync(file) ? file : existingPart(path.dirname(file)));

export const isGlob = (file: string): boolean => WILDCARD.test(path.relative(existingPart(file), file));

/** An absolute path, or a pattern that means the same on every node. What it meant `before` holds while its folder is away. */
export function resolveTarget(target: string, before?: string): string {
  const file = path.resolve(target);
  if (before?.replace(QUOTED, '$1') === file) return before;
  if (!isGlob(file)) return file;
  const folder = existingPart(file);
  return path.join(folder.replace(/[*?[{]/g, '[$&]'), path.relative(folder, file));
}

/** The folder that holds everything that the pattern can match, and the pattern's parts below it. */
export function splitPattern(pattern: string): { prefix: string; parts: string[] } {
  const parts = pattern.split(path.sep);
  const firstWild = parts.findIndex((part) => WILDCARD.test(part.replace(QUOTED, '_')));
  const below = parts.splice(firstWild);
  return { prefix: parts.join(path.sep).replace(QUOTED, '$1') || path.sep, parts: below };
}

/** A file's `_source`, from its path below the prefix. */
export const sourceOf = (file: string): string => file.slice(0, file.length - path.extname(file).length);

function matcherOf(part: string): RegExp {
  const literal = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const body = part.replace(/\[!?[^\]]+\]|\{[^}]*,[^}]*\}|./gsu, (token) => {
    if (token === '*' || token === '?') return token === '*' ? '.*' : '.';
    if (token.length <= 2) return literal(token);
    if (token[0] === '{') return `(?:${token.slice(1, -1).split(',').map(literal).join('|')})`;
    return token.replaceAll('\\', '\\\\').replace(/^\[!/, '[^');
  });
  // As in a shell, a wildcard does not match a leading dot.
  return new RegExp(`^${part.startsWith('.') ? '' : '(?!\\.)'}${body}$`, 's');
}

export class Glob {
  readonly prefix: string;
  readonly #parts: readonly (RegExp | '**')[];
  #last: { files: readonly string[]; folders: ReadonlyMap<string, number> } | undefined;

  constructor(pattern: string) {
    const { prefix, parts } = splitPattern(pattern);
    this.prefix = prefix;
    this.#parts = [...parts, ...(parts.at(-1) === '**' ? ['*'] : [])].map((p) => (p === '**' ? p : matcherOf(p)));
  }

  /** Sorted paths below the prefix. It is the same array for as long as no folder has changed. */
  async list(): Promise<readonly string[]> {
    const changedAt = async (folder: string) => (await fs.stat(folder).catch(() => undefined))?.ctimeMs ?? 0;
    const last = this.#last;
    const same = await Promise.all(
      [...(last?.folders ?? [])].map(async ([name, at]) => (await changedAt(name)) === at),
    );
    if (last && same.every(Boolean)) return last.files;

    const found = new Set<string>();
    const folders = new Map<string, number>();
    const visit = async (below: string, depth: number): Promise<void> => {
      const folder = path.join(this.prefix, below);
      const at = await changedAt(folder);
      folders.set(folder, Date.now() - at > SETTLED_MS ? at : -1);
      const entries = await fs.readdir(folder, { withFileTypes: true }).catch(() => []);
      const part = this.#parts[depth];
      if (part === '**') await visit(below, depth + 1);
      for (const entry of entries) {
        const name = below ? `${below}/${entry.name}` : entry.name;
        if (part === '**') {
          if (entry.isDirectory() && !entry.name.startsWith('.')) await visit(name, depth);
        } else if (!part?.test(entry.name)) continue;
        else if (depth < this.#parts.length - 1) await visit(name, depth + 1);
        else if (!entry.isDirectory() && !SIDE_FILE.test(name)) found.add(name);
      }
    };
    await visit('', 0);
    const files = [...found].sort();
    const unchanged = last?.files.length === files.length && last.files.every((file, i) => file === files[i]);
    this.#last = { files: unchanged ? last.files : files, folders };
    return this.#last.files;
  }
}
