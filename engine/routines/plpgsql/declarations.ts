// The half of the PL/pgSQL parser that knows about names: variables, their types, and the SQL that reads them.

import type { TypeName } from 'libpg-query';
import type { Env } from '../../../catalog/env.ts';
import { must, SqlError, SqlState } from '../../../catalog/errors.ts';
import { RECORD_OID } from '../../../catalog/types/record.ts';
import { ONE_ROW } from '../../algebra/plan.ts';
import { type Ast, allAs, as, eachNode, qualifiedName, someNode, stringsOf, syntaxError } from '../../sql/ast.ts';
import { bindExpression } from '../../sql/expression.ts';
import { assignPart } from '../../sql/indirection.ts';
import { parse, parseExpression } from '../../sql/parse.ts';
import { expandPartitions } from '../../sql/partitions.ts';
import { requireRelation } from '../../sql/ranges.ts';
import { Scope } from '../../sql/scope.ts';
import { resolveTypeName } from '../../sql/type-names.ts';
import { lookUp, type Names } from '../activation.ts';
import { type Conflict, RoutineQuery } from '../routine-query.ts';
import type { Complaint } from './settings.ts';
import type { DeclaredType, Expression, Target, Variable } from './syntax.ts';
import type { Tokens } from './tokens.ts';

const strings = (names: readonly string[]): Ast[] => names.map((sval) => ({ String: { sval } }));
export const typeNamed = (name: string): TypeName => ({ names: strings(['pg_catalog', name]) });

export function checkNotConstant({ name, constant }: Variable): void {
  if (constant) throw new SqlError(SqlState.errorInAssignment, `variable "${name}" is declared CONSTANT`);
}

export class Declarations {
  readonly variables: Variable[] = [];
  conflict: Conflict;
  onShadowing: Complaint | undefined;
  usesTables = false;
  readonly calls = new Set<string>();

  constructor(
    protected readonly env: Env,
    protected readonly tokens: Tokens,
    public names: Names,
  ) {
    this.conflict = env.settings.text('plpgsql.variable_conflict') as Conflict;
  }

  declare(variable: Variable): number {
    const slot = this.variables.push(variable) - 1;
    this.names = { name: variable.name, slot, outer: this.names };
    return slot;
  }

  query(sql: string): RoutineQuery {
    const [ast] = parse(sql);
    if (!ast) throw syntaxError('missing SQL statement');
    this.usesTables ||= !('SelectStmt' in ast) || someNode(ast, 'RangeVar');
    eachNode(ast, (node, key) => key === 'funcname' && this.calls.add(stringsOf([node as Ast]).join()));
    return Object.assign(new RoutineQuery(ast, this.names, this.conflict), { text: sql.trim() });
  }

  expression(...ends: string[]): Expression {
    const text = this.tokens.until(...ends);
    if (text === '') throw syntaxError(`missing expression at or near "${this.tokens.peek()}"`);
    const query = this.query(`SELECT ${text}`);
    if (as(query.ast, 'SelectStmt')?.larg) throw syntaxError('an expression cannot be a set operation');
    return query;
  }

  /** The value of a variable or field at `path` once the part that `subscripts` lead to has been assigned. */
  partAssignment(path: readonly string[], subscripts: string, value: string): Expression {
    this.usesTables = true;
    const [update] = parse(`UPDATE t SET x${subscripts} = ${value}`);
    const { indirection = [], val } = must(allAs(as(update, 'UpdateStmt')?.targetList, 'ResTarget')[0]);
    return new RoutineQuery({ SelectStmt: {} }, this.names, this.conflict, (binder) => {
      const scope = new Scope(binder);
      const whole = bindExpression(scope, { ColumnRef: { fields: strings(path) } });
      const result = assignPart(scope, path.join('.'), whole, indirection, bindExpression(scope, must(val)));
      const column = binder.newColumn(result);
      const plan = { kind: 'project', input: ONE_ROW, columns: [{ column, value: result }] } as const;
      return {
        plan: expandPartitions(binder, plan),
        columns: [{ name: '', column }],
        tag: 'SELECT',
        returnsRows: true,
      };
    });
  }

  /** With the number of the path's parts that it takes. */
  targetAt(path: readonly string[]): (Target & { used: number }) | undefined {
    const [found] = lookUp(this.names, path);
    if (!found) return undefined;
    checkNotConstant(must(this.variables[found.slot]));
    return { slot: found.slot, field: path[found.used], used: Math.min(path.length, found.used + 1) };
  }

  targets(): Target[] {
    const targets: Target[] = [];
    do {
      const path = this.tokens.path();
      const target = this.targetAt(path);
      if (!target) throw syntaxError(`"${path.join('.')}" is not a known variable`);
      targets.push(target);
    } while (this.tokens.accept(','));
    return targets;
  }

  variable(): number {
    const path = this.tokens.path();
    const found = lookUp(this.names, path).find(({ used }) => used === path.length);
    if (!found) throw syntaxError(`"${path.join('.')}" is not a known variable`);
    return found.slot;
  }

  #type(): Pick<Variable, 'type' | 'isRecord'> {
    const { tokens } = this;
    const start = tokens.position;
    const path = tokens.path();
    let type: DeclaredType;
    if (tokens.accept('%', 'rowtype')) {
      requireRelation(this.env, qualifiedName(path));
      type = { names: strings(path) };
    } else if (tokens.accept('%', 'type')) {
      const [found] = lookUp(this.names, path);
      if (found)
        return {
          type: { like: found.slot, field: path[found.used] },
          isRecord: path.length === found.used && this.variables[found.slot]?.isRecord,
        };
      type = { names: strings(path), pct_type: true };
    } else {
      tokens.position = start;
      const text = tokens.until(';', ':=', '=', 'default', 'not', 'collate', ',', ')');
      type = must(as(parseExpression(`CAST(NULL AS ${text})`), 'TypeCast')?.typeName);
    }
    const resolved = this.env.catalog.type(resolveTypeName(this.env, type).type);
    if (resolved.category === 'P' && resolved.oid !== RECORD_OID)
      throw new SqlError(SqlState.featureNotSupported, `a variable cannot have pseudo-type ${resolved.displayName}`);
    return { type, isRecord: resolved.oid === RECORD_OID };
  }

  #newName(): string {
    const name = this.tokens.name();
    if (lookUp(this.names, [name]).length > 0)
      this.onShadowing?.(SqlState.duplicateAlias, `variable "${name}" shadows a previously defined variable`);
    return name;
  }

  #cursor(name: string, options: string): number {
    const { tokens } = this;
    const outer = this.names;
    const parameters: number[] = [];
    this.names = { name, outer };
    if (tokens.accept('(')) {
      do parameters.push(this.declare({ name: this.#newName(), ...this.#type() }));
      while (tokens.accept(','));
      tokens.expect(')');
    }
    if (!tokens.acceptOne('for', 'is')) throw tokens.unexpected();
    const source = this.query(tokens.until(';'));
    this.names = outer;
    return this.declare({ name, type: typeNamed('refcursor'), cursor: { options, parameters, source } });
  }

  scrollOption(): string {
    return this.tokens.accept('no', 'scroll') ? 'NO SCROLL' : this.tokens.accept('scroll') ? 'SCROLL' : '';
  }

  /** Reads a DECLARE section, and gives the slots that the block must set up. */
  section(): number[] {
    const { tokens } = this;
    const first = this.variables.length;
    const seen = new Set<string>();
    while (tokens.peek() !== 'begin') {
      if (tokens.accept('declare')) continue;
      const name = this.#newName();
      if (seen.has(name)) throw syntaxError(`duplicate declaration at or near "${name}"`);
      seen.add(name);
      const options = this.scrollOption();
      if (tokens.accept('cursor')) this.#cursor(name, options);
      else if (tokens.accept('alias', 'for')) this.names = { name, slot: this.variable(), outer: this.names };
      else {
        const constant = tokens.accept('constant');
        const type = this.#type();
        if (tokens.accept('collate')) tokens.path();
        const notNull = tokens.accept('not', 'null');
        const initial = tokens.acceptOne(':=', '=', 'default') && this.expression(';');
        if (notNull && !initial)
          throw new SqlError(
            SqlState.nullValueNotAllowed,
            `variable "${name}" must have a default value, since it's declared NOT NULL`,
          );
        this.declare({ name, constant, notNull, initial, ...type });
      }
      tokens.expect(';');
    }
    return this.variables.slice(first).map((_, i) => first + i);
  }
}
