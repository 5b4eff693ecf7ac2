import { LRUCache } from 'lru-cache';
import { must, SqlError } from '../../catalog/errors.ts';
import type { Row, TypeId, Value } from '../../catalog/types/type.ts';
import { type Ast, syntaxError } from '../sql/ast.ts';
import { parse } from '../sql/parse.ts';
import { type Executable, Prepared } from './prepared.ts';
import type { QueryPlan } from './query-plan.ts';
import { type Shape, shapeOf } from './shape.ts';
import type { Statement } from './statement.ts';

/** The first statement of a shape that came again with other literals, parsed with its literals as parameters. */
interface Template {
  readonly prepared: Prepared;
  readonly literals: readonly string[];
  /** Set if it could not be bound that way, so that it is not tried each time. */
  failed?: boolean;
}

/** A plan takes about this many times the memory of its text, beyond a fixed part, so both limits are in characters. */
const FIXED_SIZE = 200;
const limits = {
  maxSize: 400_000,
  maxEntrySize: 20_000,
  sizeCalculation: (_: unknown, key: string) => FIXED_SIZE + key.length,
};

/** A node's statements by their text, so that a repeated one is neither parsed nor planned again. */
export class PlanCache {
  readonly #byText = new LRUCache<string, readonly Prepared[]>(limits);
  readonly #byShape = new LRUCache<string, Template | 'seen'>(limits);

  /** For a simple query, which may hold several statements. */
  statementsOf(sql: string): readonly Executable[] {
    const known = this.#byText.get(sql);
    if (known) return known;
    const shape = shapeOf(sql);
    let template = shape && this.#byShape.get(shape.key);
    if (shape && template === 'seen') {
      const lifted = new Map(
        shape.literals.map((text, index) => [Buffer.byteLength(sql.slice(0, shape.starts[index])), { index, text }]),
      );
      template = { prepared: new Prepared(parse(sql)[0], [], lifted), literals: shape.literals };
      this.#byShape.set(shape.key, template);
    }
    if (shape && typeof template === 'object' && !template.failed)
      return [new LiftedStatement(template, shape, () => must(this.#exactly(sql)[0]))];
    const statements = this.#exactly(sql);
    if (shape && !template) this.#byShape.set(shape.key, 'seen');
    return statements;
  }

  /** One statement that may have parameters. A type of 0 is to be inferred. */
  prepare(sql: string, types: readonly TypeId[], parsed?: readonly Ast[]): Prepared {
    const key = `${types}\0${sql}`;
    const known = this.#byText.get(key)?.[0];
    if (known) return known;
    const [ast, another] = parsed ?? parse(sql);
    if (another) throw syntaxError('cannot insert multiple commands into a prepared statement');
    const prepared = new Prepared(
      ast,
      types.map((type) => type || undefined),
    );
    this.#byText.set(key, [prepared]);
    return prepared;
  }

  #exactly(sql: string): readonly Prepared[] {
    const statements = this.#byText.get(sql) ?? parse(sql).map((ast) => new Prepared(ast));
    this.#byText.set(sql, statements);
    return statements;
  }
}

/** Runs its template's plan with its own literals. In any doubt it is parsed as written, which also places any error. */
class LiftedStatement implements Executable {
  constructor(
    private readonly template: Template,
    private readonly shape: Shape,
    private readonly asWritten: () => Prepared,
  ) {}

  get isQuery() {
    return this.template.prepared.isQuery;
  }

  get ast() {
    return this.template.prepared.ast;
  }

  resolve(statement: Statement): [QueryPlan, Row] {
    let bound = false;
    try {
      const binding = this.template.prepared.bind(statement);
      const plan = binding.genericPlan(statement);
      bound = true;
      const params = plan.suitsAnyValues && this.#parameters(statement, binding.paramTypes);
      if (params) return [plan, params];
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
    }
    const resolved = this.asWritten().resolve(statement, []);
    this.template.failed = !bound;
    return resolved;
  }

  /** Undefined if a literal that shaped the template's plan is different here. */
  #parameters(statement: Statement, types: readonly (TypeId | undefined)[]): Value[] | undefined {
    const { catalog } = statement;
    const params: Value[] = [];
    for (const [i, text] of this.shape.literals.entries()) {
      const type = types[i];
      if (type === undefined && text !== this.template.literals[i]) return undefined;
      params.push(type === undefined ? null : catalog.type(type).parse(text, statement));
    }
    return params;
  }
}
