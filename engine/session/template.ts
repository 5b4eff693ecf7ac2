// Texts that differ only in their literals share one tree and one plan, in which the literals are parameters.
import type { Env } from '../../catalog/env.ts';
import { must, SqlError } from '../../catalog/errors.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { LiftedLiteral } from '../sql/binder.ts';
import { parse } from '../sql/parse.ts';
import { type Binding, type Describable, type Description, Prepared } from './prepared.ts';
import type { QueryPlan } from './query-plan.ts';
import type { Shape } from './shape.ts';
import type { Statement } from './statement.ts';

/** One statement of a template. */
interface Part {
  readonly prepared: Prepared;
  readonly literals: readonly string[];
  /** Set if it could not be bound with parameters, so that it is not tried each time. */
  failed: boolean;
}

/** The first text of a shape that came again with other literals. */
export class Template {
  readonly #parts: readonly Part[];

  constructor(sql: string, { statements }: Shape) {
    const trees = parse(sql);
    let [characters, bytes] = [0, 0];
    const partOf = ({ literals, starts }: Shape['statements'][number], position: number): Part => {
      const lifted = new Map<number, LiftedLiteral>();
      for (const [index, start] of starts.entries()) {
        bytes += Buffer.byteLength(sql.slice(characters, start));
        characters = start;
        lifted.set(bytes, { index, text: must(literals[index]) });
      }
      return { prepared: new Prepared(trees[position], [], lifted), literals, failed: false };
    };
    this.#parts = trees.length === statements.length ? statements.map(partOf) : [];
  }

  statementsWith({ statements }: Shape, asWritten: () => readonly Prepared[]): readonly Describable[] {
    if (this.#parts.length === 0) return asWritten();
    return this.#parts.map((part, position) => {
      const { literals } = must(statements[position]);
      if (literals.length === 0 && !part.prepared.isQuery) return part.prepared;
      const written = () => must(asWritten()[position]);
      // A command, such as SELECT INTO, works from its tree.
      return part.failed || !part.prepared.isQuery ? written() : new LiftedStatement(part, literals, written);
    });
  }
}

/** Runs its template's plan with its own literals. In any doubt it is parsed as written, which also places any error. */
class LiftedStatement implements Describable {
  readonly isQuery = true;

  constructor(
    private readonly template: Part,
    private readonly literals: readonly string[],
    private readonly asWritten: () => Prepared,
  ) {}

  get ast() {
    return this.template.prepared.ast;
  }

  bind(env: Env): Description {
    try {
      const binding = this.template.prepared.bind(env);
      if (this.#parameters(env, binding)) return { bound: binding.bound, paramTypes: [] };
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
    }
    return this.asWritten().bind(env);
  }

  resolve(statement: Statement): [QueryPlan, Row] {
    let binding: Binding | undefined;
    let params: Row | undefined;
    let isPlanned = false;
    try {
      binding = this.template.prepared.bind(statement);
      const generic = binding.genericPlan(statement);
      isPlanned = true;
      params = this.#parameters(statement, binding);
      const plan = params && (generic.suitsAnyValues ? generic : binding.typicalPlan(statement, params));
      if (params && plan) return [plan, params];
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
    }
    const resolved = this.asWritten().resolve(statement, []);
    this.template.failed = !isPlanned;
    if (params) binding?.learn(statement, params, resolved[0]);
    return resolved;
  }

  /** Undefined if a literal that shaped the template's plan is different here. */
  #parameters(env: Env, { paramTypes }: Binding): Value[] | undefined {
    const { catalog } = env;
    const params: Value[] = [];
    for (const [i, text] of this.literals.entries()) {
      const type = paramTypes[i];
      if (type === undefined && text !== this.template.literals[i]) return undefined;
      params.push(type === undefined ? null : catalog.type(type).parse(text, env));
    }
    return params;
  }
}
