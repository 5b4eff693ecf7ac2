// Texts that differ only in their literals share one tree and one plan, in which the literals are parameters.
import type { Env } from '../../catalog/env.ts';
import { must, unlessItFails } from '../../catalog/errors.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { Ast } from '../sql/ast.ts';
import { parse } from '../sql/parse.ts';
import { type Binding, type Describable, type Description, Prepared } from './prepared.ts';
import type { QueryPlan } from './query-plan.ts';
import type { Shape } from './shape.ts';
import type { Statement } from './statement.ts';

/** One statement of a template. */
class Part {
  prepared: Prepared;
  /** Set if it could not be bound with parameters, so that it is not tried each time. */
  failed = false;
  readonly #varying = new Set<number>();

  /** `places` are where the literals start, in bytes. */
  constructor(
    private readonly ast: Ast | undefined,
    readonly literals: readonly string[],
    private readonly places: readonly number[],
  ) {
    this.prepared = this.#prepare();
  }

  #prepare(): Prepared {
    const lifted = this.literals.map(
      (text, index) => [must(this.places[index]), { index, text, varies: this.#varying.has(index) }] as const,
    );
    return new Prepared(this.ast, [], new Map(lifted));
  }

  /** For a text that differs in a literal that was built into the plan. The next plan may take that as a parameter. */
  loosenFor(others: readonly string[], paramTypes: Binding['paramTypes']): void {
    const { size } = this.#varying;
    for (const [i, text] of others.entries())
      if (paramTypes[i] === undefined && text !== this.literals[i]) this.#varying.add(i);
    if (this.#varying.size > size) this.prepared = this.#prepare();
  }
}

/** The first text of a shape that came again with other literals. */
export class Template {
  readonly #parts: readonly Part[];

  constructor(sql: string, { statements }: Shape) {
    const trees = parse(sql);
    let [characters, bytes] = [0, 0];
    const partOf = ({ literals, starts }: Shape['statements'][number], position: number): Part => {
      const places = starts.map((start) => {
        bytes += Buffer.byteLength(sql.slice(characters, start));
        characters = start;
        return bytes;
      });
      return new Part(trees[position], literals, places);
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
    const binding = unlessItFails(() => this.template.prepared.bind(env));
    const fits = binding && unlessItFails(() => this.#parameters(env, binding));
    return fits ? { bound: binding.bound, paramTypes: [] } : this.asWritten().bind(env);
  }

  resolve(statement: Statement): [QueryPlan, Row] {
    const { template } = this;
    const binding = unlessItFails(() => template.prepared.bind(statement));
    const params = binding && unlessItFails(() => this.#parameters(statement, binding));
    const variant = params && unlessItFails(() => binding.prunedFor(statement, params).variantFor(statement, params));
    const shared = variant && unlessItFails(() => variant.sharedPlan(statement, params));
    if (shared) return [shared, params];

    const resolved = this.asWritten().resolve(statement, []);
    template.failed = !binding || (params !== undefined && !variant);
    if (variant) variant.learn(statement, params, resolved[0]);
    else if (binding && !params) template.loosenFor(this.literals, binding.paramTypes);
    return resolved;
  }

  /** Undefined if a literal that shaped the template's plan is different here. */
  #parameters(env: Env, { paramTypes }: Binding): Value[] | undefined {
    const { catalog } = env;
    const params: Value[] = [];
    for (const [i, text] of this.literals.entries()) {
      const type = paramTypes[i];
      if (type === undefined && text !== this.template.literals[i]) return undefined;
      // One that nothing gave a type, as in `'a' IS NULL`, may still be a parameter.
      params.push(type === undefined ? text : catalog.type(type).parse(text, env));
    }
    return params;
  }
}
