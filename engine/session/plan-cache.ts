import { LRUCache } from 'lru-cache';
import type { TypeId } from '../../catalog/types/type.ts';
import { type Ast, syntaxError } from '../sql/ast.ts';
import { parse } from '../sql/parse.ts';
import { type Describable, Prepared } from './prepared.ts';
import { shapeOf } from './shape.ts';
import { Template } from './template.ts';

/** A plan takes a fixed amount of memory and some more for each character of its text, so limits are in characters. */
const FIXED_SIZE = 200;
const LONG_TEXT = 20_000;

const shelf = <V extends {}>(maxSize = 400_000) =>
  new LRUCache<string, V>({ maxSize, sizeCalculation: (_, key) => FIXED_SIZE + key.length });

/** Long texts, such as an INSERT of many rows, are kept apart, so that they cannot crowd out the others. */
class Shelves<V extends {}> {
  readonly #short = shelf<V>();
  readonly #long = shelf<V>(250_000);

  for(text: string): LRUCache<string, V> {
    return text.length < LONG_TEXT ? this.#short : this.#long;
  }
}

/** A node's statements by their text, so that a repeated one is neither parsed nor planned again. */
export class PlanCache {
  readonly #byText = shelf<readonly Prepared[]>();
  readonly #byTypesAndText = new Shelves<Prepared>();
  readonly #byShape = new Shelves<Template | 'seen'>();

  /** For a simple query, which may hold several statements. */
  statementsOf(sql: string): readonly Describable[] {
    const known = sql.length < LONG_TEXT && this.#byText.get(sql);
    if (known) return known;
    const shape = shapeOf(sql);
    if (!shape) return this.#exactly(sql);
    const shapes = this.#byShape.for(sql);
    let template = shapes.get(shape.key);
    if (!template) {
      const statements = this.#exactly(sql);
      shapes.set(shape.key, 'seen');
      return statements;
    }
    if (template === 'seen') {
      template = new Template(sql, shape);
      // It keeps its own literals, which may be far longer than its key.
      shapes.set(shape.key, template, { size: FIXED_SIZE + sql.length });
    }
    let written: readonly Prepared[] | undefined;
    return template.statementsWith(shape, () => (written ??= this.#exactly(sql)));
  }

  /** One statement that may have parameters. A type of 0 is to be inferred. */
  prepare(sql: string, types: readonly TypeId[], parsed?: readonly Ast[]): Prepared {
    const key = `${types}\0${sql}`;
    const statements = this.#byTypesAndText.for(key);
    const known = statements.get(key);
    if (known) return known;
    const prepared = new Prepared(
      onlyOne(parsed ?? parse(sql)),
      types.map((type) => type || undefined),
    );
    statements.set(key, prepared);
    return prepared;
  }

  /** For a statement that is to run once. Many drivers send those by the extended protocol, with literals in them. */
  prepareUnnamed(sql: string, types: readonly TypeId[], parsed?: readonly Ast[]): Describable {
    if (types.length > 0 || parsed || sql.includes('$')) return this.prepare(sql, types, parsed);
    return onlyOne(this.statementsOf(sql)) ?? this.prepare(sql, types);
  }

  #exactly(sql: string): readonly Prepared[] {
    const statements = this.#byText.get(sql) ?? parse(sql).map((ast) => new Prepared(ast));
    if (sql.length < LONG_TEXT) this.#byText.set(sql, statements);
    return statements;
  }
}

function onlyOne<T>([first, another]: readonly T[]): T | undefined {
  if (another) throw syntaxError('cannot insert multiple commands into a prepared statement');
  return first;
}
