// PL/pgSQL's statements. `libpg-query` has a parser for them, but with no catalog it takes every user's type for a
// record and so refuses valid routines. Its scanner and its SQL grammar do all the reading here.

import type { Env } from '../../../catalog/env.ts';
import { must, SqlError, SqlState } from '../../../catalog/errors.ts';
import { isOutput, type Routine } from '../../../catalog/schema/definitions.ts';
import { quoteIdentifier } from '../../../catalog/schema/quote.ts';
import { voidType } from '../../../catalog/types/pseudo.ts';
import { RECORD_OID } from '../../../catalog/types/record.ts';
import { trigger } from '../../../catalog/types/routine-types.ts';
import { as, stringsOf, syntaxError } from '../../sql/ast.ts';
import { isPolymorphic } from '../../sql/polymorphic-types.ts';
import { lookUp } from '../activation.ts';
import { transitionName } from '../routine-query.ts';
import { parameterNames } from '../signature.ts';
import { checkedSqlState, codeOfCondition } from './conditions.ts';
import { Declarations, typeNamed } from './declarations.ts';
import type { Complaint } from './settings.ts';
import {
  type Action,
  type Body,
  type Expression,
  type Handler,
  type Instruction,
  type Into,
  type Iteration,
  type Opening,
  type Program,
  type Source,
  type Target,
  TRIGGER_VARIABLES,
} from './syntax.ts';
import { Tokens } from './tokens.ts';

const LEVELS = ['exception', 'warning', 'notice', 'info', 'log', 'debug'];
const RAISE_OPTIONS = ['errcode', 'message', 'detail', 'hint', 'column', 'constraint', 'datatype', 'table', 'schema'];
const CURRENT_ITEMS = ['row_count', 'pg_context'];
const STACKED_ITEMS = [
  'returned_sqlstate',
  'column_name',
  'constraint_name',
  'pg_datatype_name',
  'message_text',
  'table_name',
  'schema_name',
  'pg_exception_detail',
  'pg_exception_hint',
  'pg_exception_context',
];

const mismatch = (message: string) => new SqlError(SqlState.datatypeMismatch, message);

class Parser extends Declarations {
  /** The enclosing blocks and loops, innermost last. */
  readonly #open: { label?: string; isLoop: boolean }[] = [];

  constructor(
    env: Env,
    private readonly routine: Routine,
  ) {
    super(env, new Tokens(routine.source), parameterNames(routine, [...routine.parameters.keys()]));
  }

  program(transitionTables: readonly string[]): Program {
    const { tokens, routine } = this;
    for (const { name = '', type } of routine.parameters) this.variables.push({ name, isRecord: type === RECORD_OID });
    const found = this.declare({ name: 'found' });
    if (routine.returns === trigger.oid) {
      for (const name of [...TRIGGER_VARIABLES, ...transitionTables.map(transitionName)]) this.declare({ name });
    } else if (isPolymorphic(routine.returns)) this.declare({ name: '$0' });
    while (tokens.accept('#')) {
      const [option, value] = [tokens.next(), tokens.next()];
      if (option === 'variable_conflict') this.conflict = value as typeof this.conflict;
    }
    const { line } = tokens;
    const body = { ...this.#block(this.#label()), line };
    tokens.accept(';');
    if (tokens.peek() !== '') throw tokens.unexpected();
    return {
      variables: this.variables,
      found,
      body,
      usesTables: this.usesTables || /\b(execute|fetch|move)\b/i.test(routine.source),
      calls: this.calls,
    };
  }

  #label(): string | undefined {
    if (!this.tokens.accept('<<')) return undefined;
    const label = this.tokens.name();
    this.tokens.expect('>>');
    return label;
  }

  /** Reads a block or a loop, whose names end with it. */
  #nested(label: string | undefined, isLoop: boolean, read: () => Action): Action {
    const outer = this.names;
    this.names = { name: label ?? '', outer };
    this.#open.push({ label, isLoop });
    const action = read();
    this.#open.pop();
    this.names = outer;
    const end = this.tokens.isName() ? this.tokens.name() : label;
    if (end !== label) throw syntaxError(`end label "${end}" differs from the block's label`);
    return action;
  }

  #block(label: string | undefined): Action {
    const { tokens } = this;
    return this.#nested(label, false, () => {
      const declared = tokens.accept('declare') ? this.section() : [];
      tokens.expect('begin');
      const body = this.#body();
      if (!tokens.accept('exception')) {
        tokens.expect('end');
        return { kind: 'block', label, declared, body };
      }
      const text = (name: string) => this.declare({ name, type: typeNamed('text'), constant: true });
      const errorSlots = [text('sqlstate'), text('sqlerrm')] as const;
      const handlers: Handler[] = [];
      do {
        const codes: string[] = [];
        tokens.expect('when');
        do
          codes.push(
            tokens.accept('sqlstate')
              ? checkedSqlState(tokens.string())
              : (tokens.acceptOne('others') ?? codeOfCondition(tokens.name())),
          );
        while (tokens.accept('or'));
        tokens.expect('then');
        handlers.push({ codes, body: this.#body() });
      } while (!tokens.accept('end'));
      return { kind: 'block', label, declared, body, handlers, errorSlots };
    });
  }

  #body(): Body {
    const { tokens } = this;
    const body: Instruction[] = [];
    while (!['end', 'else', 'elsif', 'elseif', 'when', 'exception'].includes(tokens.peek())) {
      const { line } = tokens;
      body.push({ ...(this.#assignment() ?? this.#action()), line });
      tokens.expect(';');
    }
    return body;
  }

  #assignment(): Action | undefined {
    const { tokens } = this;
    if (!tokens.isName() || ![':=', '=', '[', '.'].includes(tokens.peek(1))) return undefined;
    const path = tokens.path();
    const target = this.targetAt(path);
    if (!target) throw syntaxError(`"${path.join('.')}" is not a known variable`);
    const part =
      path
        .slice(target.used)
        .map((name) => `.${quoteIdentifier(name)}`)
        .join('') + tokens.until(':=', '=');
    tokens.next();
    const value = part
      ? this.partAssignment(path.slice(0, target.used), part, tokens.until(';'))
      : this.expression(';');
    return { kind: 'assign', target, value };
  }

  #action(): Action {
    const { tokens } = this;
    const label = this.#label();
    if (tokens.peek() === 'declare' || tokens.peek() === 'begin') return this.#block(label);
    if (['loop', 'while', 'for', 'foreach'].includes(tokens.peek())) return this.#loop(label);
    if (label !== undefined) throw tokens.unexpected();
    const word = tokens.next();
    switch (word) {
      case 'if':
        return this.#if();
      case 'case':
        return this.#case();
      case 'exit':
      case 'continue':
        return this.#exit(word);
      case 'return':
        return this.#return();
      case 'raise':
        return this.#raise();
      case 'assert':
        return {
          kind: 'assert',
          condition: this.expression(',', ';'),
          message: tokens.accept(',') ? this.expression(';') : undefined,
        };
      case 'perform':
        return { kind: 'sql', source: this.query(`SELECT ${tokens.until(';')}`), discards: true };
      case 'execute':
        return this.#execute();
      case 'call':
        return this.#call();
      case 'get':
        return this.#diagnostics();
      case 'open':
        return { kind: 'open', opening: this.#opening(this.variable(), ';') };
      case 'fetch':
      case 'move':
        return this.#fetch(word === 'move');
      case 'close':
        return { kind: 'close', cursor: this.variable() };
      case 'commit':
      case 'rollback':
        return { kind: word, chain: !tokens.accept('and', 'no', 'chain') && tokens.accept('and', 'chain') };
      case 'null':
        return { kind: 'null' };
      default:
        tokens.position--;
        return this.#sql();
    }
  }

  #branch(condition: Expression): readonly [Expression, Body] {
    this.tokens.expect('then');
    return [condition, this.#body()];
  }

  #if(): Action {
    const { tokens } = this;
    const branches = [];
    do branches.push(this.#branch(this.expression('then')));
    while (tokens.acceptOne('elsif', 'elseif'));
    const otherwise = tokens.accept('else') ? this.#body() : undefined;
    tokens.expect('end', 'if');
    return { kind: 'if', branches, otherwise };
  }

  #case(): Action {
    const { tokens } = this;
    const value = tokens.peek() === 'when' ? undefined : this.expression('when');
    const name = `case ${this.variables.length}`;
    const subject = value && ([this.declare({ name }), value] as const);
    const branches = [];
    while (tokens.accept('when'))
      branches.push(
        this.#branch(subject ? this.query(`SELECT "${name}" IN (${tokens.until('then')})`) : this.expression('then')),
      );
    const otherwise = tokens.accept('else') ? this.#body() : undefined;
    tokens.expect('end', 'case');
    return { kind: 'if', branches, otherwise, isCase: true, subject };
  }

  #loop(label: string | undefined): Action {
    const { tokens } = this;
    return this.#nested(label, true, () => {
      const over = this.#iteration();
      tokens.expect('loop');
      const body = this.#body();
      tokens.expect('end', 'loop');
      return { kind: 'loop', label, over, body };
    });
  }

  #iteration(): Iteration {
    const { tokens } = this;
    if (tokens.accept('foreach')) {
      const targets = this.targets();
      const slice = tokens.accept('slice') ? Number(tokens.next()) : 0;
      tokens.expect('in', 'array');
      return { kind: 'elements', targets, slice, array: this.expression('loop') };
    }
    if (!tokens.accept('for'))
      return { kind: 'while', condition: tokens.accept('while') ? this.expression('loop') : undefined };
    // What follows IN decides whether the loop declares its variable.
    const start = tokens.position;
    const name = tokens.name();
    tokens.until('in');
    tokens.next();
    const [cursor] = tokens.isName() ? lookUp(this.names, [tokens.peek()]) : [];
    if (cursor && this.variables[cursor.slot]?.cursor) {
      const opening = this.#opening(this.variable(), 'loop');
      return {
        kind: 'cursor',
        opening,
        targets: [{ slot: this.declare({ name, type: typeNamed('record'), isRecord: true }) }],
      };
    }
    const reverse = tokens.accept('reverse');
    const first = tokens.until('..', 'loop');
    if (tokens.accept('..')) {
      const [from, to] = [this.query(`SELECT ${first}`), this.expression('by', 'loop')];
      const by = tokens.accept('by') ? this.expression('loop') : undefined;
      return { kind: 'range', from, to, by, reverse, slot: this.declare({ name, type: typeNamed('int4') }) };
    }
    tokens.position = start;
    const targets = this.targets();
    tokens.expect('in');
    return { kind: 'rows', targets, source: this.#source('loop') };
  }

  #using(...ends: string[]): Expression[] {
    const using: Expression[] = [];
    if (!this.tokens.accept('using')) return using;
    do using.push(this.expression(',', ...ends));
    while (this.tokens.accept(','));
    return using;
  }

  #source(end: string): Source {
    if (!this.tokens.accept('execute')) return this.query(this.tokens.until(end));
    return { text: this.expression('using', end), using: this.#using(end) };
  }

  #exit(kind: 'exit' | 'continue'): Action {
    const { tokens } = this;
    const label = tokens.peek() === 'when' || tokens.peek() === ';' ? undefined : tokens.name();
    const left = this.#open.findLast((open) => (label === undefined ? open.isLoop : open.label === label));
    if (!left && label === undefined) throw syntaxError(`${kind.toUpperCase()} cannot be used outside a loop`);
    if (!left && label !== this.routine.name)
      throw syntaxError(`there is no label "${label}" attached to any block or loop enclosing this statement`);
    if (kind === 'continue' && !left?.isLoop) throw syntaxError(`block label "${label}" cannot be used in CONTINUE`);
    return { kind, label, condition: tokens.accept('when') ? this.expression(';') : undefined };
  }

  #return(): Action {
    const { tokens, routine } = this;
    const hasOutputs = routine.parameters.some(isOutput);
    const form = tokens.acceptOne('next', 'query');
    if (form && !routine.returnsSet) throw mismatch(`cannot use RETURN ${form.toUpperCase()} in a non-SETOF function`);
    if (form === 'query') return { kind: 'return query', source: this.#source(';') };
    const isBare = hasOutputs || (!form && (routine.returnsSet || routine.returns === voidType.oid));
    if (isBare && tokens.peek() !== ';') {
      if (routine.procedure) throw syntaxError('RETURN cannot have a parameter in a procedure');
      throw mismatch('RETURN cannot have a parameter in a function that has OUT parameters or returns a set or void');
    }
    return { kind: form ? 'return next' : 'return', value: isBare ? undefined : this.expression(';') };
  }

  #raise(): Action {
    const { tokens } = this;
    const level = tokens.peek() === ';' ? 'again' : (tokens.acceptOne(...LEVELS) ?? 'exception');
    const format = tokens.isString() ? tokens.string() : undefined;
    const args: Expression[] = [];
    while (format !== undefined && tokens.accept(',')) args.push(this.expression(',', ';', 'using'));
    const wanted = format?.match(/%%?/g)?.filter((mark) => mark === '%').length ?? 0;
    if (wanted !== args.length)
      throw syntaxError(`too ${wanted > args.length ? 'few' : 'many'} parameters specified for RAISE`);
    let [condition, code]: (string | undefined)[] = [];
    if (tokens.accept('sqlstate')) condition = code = checkedSqlState(tokens.string());
    else if (format === undefined && tokens.isName() && tokens.peek() !== 'using') {
      condition = tokens.name();
      code = codeOfCondition(condition);
    }
    const options: [string, Expression][] = [];
    while (tokens.accept(options.length === 0 ? 'using' : ',')) {
      const option = tokens.acceptOne(...RAISE_OPTIONS);
      if (!option || !tokens.acceptOne('=', ':=')) throw tokens.unexpected();
      options.push([option, this.expression(',', ';')]);
    }
    return { kind: 'raise', level, code, condition, format, args, options };
  }

  #into(): Into | undefined {
    return this.tokens.accept('into') ? { strict: this.tokens.accept('strict'), targets: this.targets() } : undefined;
  }

  #execute(): Action {
    const text = this.expression('into', 'using', ';');
    const early = this.#into();
    const using = this.#using('into', ';');
    return { kind: 'sql', source: { text, using }, into: early ?? this.#into() };
  }

  #sql(): Action {
    const { tokens } = this;
    const start = tokens.position;
    let [into, before, resumed]: [Into | undefined, string, number] = [undefined, '', start];
    for (let depth = 0; depth > 0 || tokens.peek() !== ';'; ) {
      const at = tokens.position;
      const namesTable = ['insert', 'merge'].includes(tokens.peek(-1)) || tokens.peek(start - at) === 'import';
      if (tokens.peek() === 'into' && !namesTable) {
        if (into) throw syntaxError('INTO specified more than once');
        [into, before, resumed] = [this.#into(), tokens.textOf(start, at), tokens.position];
      } else {
        const word = tokens.next();
        depth += word === '(' ? 1 : word === ')' ? -1 : 0;
      }
    }
    return { kind: 'sql', source: this.query(`${before} ${tokens.textOf(resumed, tokens.position)}`), into };
  }

  #call(): Action {
    const query = this.query(`CALL ${this.tokens.until(';')}`);
    const args = as(query.ast, 'CallStmt')?.funccall?.args ?? [];
    const targets = args.map((arg): Target | undefined => {
      const value = as(arg, 'NamedArgExpr')?.arg ?? arg;
      const number = as(value, 'ParamRef')?.number;
      const path = number ? [`$${number}`] : stringsOf(as(value, 'ColumnRef')?.fields);
      const [found] = lookUp(this.names, path);
      return found && { slot: found.slot, field: path[found.used] };
    });
    return { kind: 'call', query, targets, names: args.map((arg) => as(arg, 'NamedArgExpr')?.name) };
  }

  #diagnostics(): Action {
    const { tokens } = this;
    const stacked = tokens.acceptOne('current', 'stacked') === 'stacked';
    tokens.expect('diagnostics');
    const items: [Target, string][] = [];
    do {
      const [target] = this.targets();
      const item =
        tokens.acceptOne('=', ':=') &&
        tokens.acceptOne(...(stacked ? [...STACKED_ITEMS, 'pg_context'] : CURRENT_ITEMS));
      if (!item) throw tokens.unexpected();
      items.push([must(target), item]);
    } while (tokens.accept(','));
    return { kind: 'diagnostics', stacked, items };
  }

  #opening(cursor: number, end: string): Opening {
    const { tokens } = this;
    const { name, cursor: bound } = must(this.variables[cursor]);
    if (!bound) {
      const options = this.scrollOption();
      tokens.expect('for');
      return { cursor, options, args: [], source: this.#source(end) };
    }
    const args: [number, Expression][] = [];
    if (tokens.accept('(')) {
      do {
        const given = tokens.peek(1) === ':=' ? tokens.name() : undefined;
        tokens.accept(':=');
        const slot = given
          ? bound.parameters.find((slot) => this.variables[slot]?.name === given)
          : bound.parameters[args.length];
        if (slot === undefined || args.some(([other]) => other === slot))
          throw syntaxError(`wrong arguments for cursor "${name}"`);
        args.push([slot, this.expression(',', ')')]);
      } while (tokens.accept(','));
      tokens.expect(')');
    }
    if (args.length < bound.parameters.length) throw syntaxError(`not enough arguments for cursor "${name}"`);
    return { cursor, args, source: bound.source, options: bound.options };
  }

  #fetch(isMove: boolean): Action {
    const { tokens } = this;
    const word =
      tokens.acceptOne('next', 'prior', 'first', 'last', 'absolute', 'relative', 'forward', 'backward') ?? '';
    const all = tokens.acceptOne('all') ?? '';
    const isAtCursor = ['from', 'in'].includes(tokens.peek()) || ['into', ';'].includes(tokens.peek(1));
    const count = isAtCursor ? undefined : this.expression('from', 'in');
    tokens.acceptOne('from', 'in');
    const cursor = this.variable();
    if (!isMove && (all || (count && word !== 'absolute' && word !== 'relative')))
      throw new SqlError(SqlState.featureNotSupported, 'FETCH statement cannot return multiple rows');
    if (!isMove) tokens.expect('into');
    return { kind: 'fetch', cursor, direction: `${word} ${all}`, count, targets: isMove ? undefined : this.targets() };
  }
}

/** What CREATE FUNCTION checks. */
export function checkProgram(env: Env, routine: Routine, onShadowing?: Complaint): void {
  Object.assign(new Parser(env, routine), { onShadowing }).program([]);
}

const programs = new WeakMap<Routine, Map<string, Program>>();

export function programOf(env: Env, routine: Routine, transitionTables: readonly string[] = []): Program {
  const known = programs.get(routine) ?? new Map<string, Program>();
  const key = [env.settings.text('plpgsql.variable_conflict'), ...transitionTables].join('\0');
  let program = known.get(key);
  if (!program) {
    program = new Parser(env, routine).program(transitionTables);
    programs.set(routine, known.set(key, program));
  }
  return program;
}
