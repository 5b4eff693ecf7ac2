// A stored query's expressions as SQL, in the manner of PostgreSQL's `pg_get_viewdef`.

import type { A_Expr, FuncCall, SortBy, SubLink, TypeName, WindowDef } from 'libpg-query';
import type { Env } from '../../catalog/env.ts';
import { must, unsupported } from '../../catalog/errors.ts';
import { ownEntry } from '../../catalog/own-entry.ts';
import { searchPath } from '../../catalog/schema/names.ts';
import { quoteIdentifier, quoteLiteral } from '../../catalog/schema/quote.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import { comparisonSymbol, deparse, typeText } from '../algebra/deparse.ts';
import { constant } from '../algebra/expression.ts';
import { type Ast, allAs, as, describeKind, itemsOf, kindOf, literalText, stringsOf } from '../sql/ast.ts';
import { typeOfNumber } from '../sql/literals.ts';
import { resolveTypeName } from '../sql/type-names.ts';
import { notesOn } from './implied-types.ts';
import type { PinnedColumn, PinnedLiteral } from './stored-query.ts';

/** How tightly an expression binds. Any but an atom has parentheses, unless the text is to be pretty. */
const [OR, AND, NOT, TEST, OPERATOR, SUM, PRODUCT, ATOM] = [1, 2, 3, 4, 5, 6, 7, 9];
const ARITHMETIC: Readonly<Record<string, number>> = { '+': SUM, '-': SUM, '*': PRODUCT, '/': PRODUCT, '%': PRODUCT };

type Printed = string | readonly [text: string, binding: number];

/** The bits of the parser's `frameOptions`. */
const FRAME = { given: 0x1, RANGE: 0x2, ROWS: 0x4, GROUPS: 0x8, between: 0x10 };
const FRAME_STARTS = {
  'UNBOUNDED PRECEDING': 0x20,
  'UNBOUNDED FOLLOWING': 0x80,
  'CURRENT ROW': 0x200,
  PRECEDING: 0x800,
  FOLLOWING: 0x2000,
};
const FRAME_EXCLUSIONS = { 'EXCLUDE CURRENT ROW': 0x8000, 'EXCLUDE GROUP': 0x10000, 'EXCLUDE TIES': 0x20000 };

const trimming =
  (side: string) =>
  ([value, characters]: string[]) =>
    `TRIM(${words(side, characters)} FROM ${value})`;

/** Functions that SQL writes with keywords. Each gives nothing for arguments that its syntax would not take. */
const SQL_SYNTAX: Readonly<Record<string, (args: string[]) => string | false>> = {
  btrim: trimming('BOTH'),
  ltrim: trimming('LEADING'),
  rtrim: trimming('TRAILING'),
  position: ([value, part]) => `POSITION((${part}) IN (${value}))`,
  substring: ([value, from, count]) => `SUBSTRING(${words(value, 'FROM', from, count && `FOR ${count}`)})`,
  overlay: ([value, part, from, count]) =>
    `OVERLAY(${words(value, 'PLACING', part, 'FROM', from, count && `FOR ${count}`)})`,
  timezone: (args) =>
    args.every((arg) => /^[\w."()]+(::[\w ]+)?$|^'[^']*'::[\w ]+$/.test(arg)) && `(${args[1]} AT TIME ZONE ${args[0]})`,
};

export const words = (...parts: readonly (string | false | undefined)[]): string => parts.filter(Boolean).join(' ');
export const names = (list: readonly Ast[] | undefined): string => stringsOf(list).map(quoteIdentifier).join(', ');

export abstract class ExpressionPrinter {
  protected indent = '';

  constructor(
    protected readonly env: Env,
    protected readonly pretty: boolean,
  ) {}

  protected abstract subquery(node: Ast): string;
  protected abstract column(node: PinnedColumn): string;

  /** `context` is the loosest binding that needs no parentheses there. */
  expression(node: Ast | undefined, context = 0): string {
    const { castTo: type } = notesOn(must(node));
    if (type === undefined) return this.#uncast(must(node), context);
    const value = this.#uncast(must(node), ATOM);
    return `${this.pretty || value === 'NULL' ? value : `(${value})`}::${typeText(this.env, { type })}`;
  }

  #uncast(node: Ast, context: number): string {
    const printed = this.#print(node);
    if (typeof printed === 'string') return printed;
    return this.pretty && printed[1] >= context ? printed[0] : `(${printed[0]})`;
  }

  list(nodes: readonly Ast[] = []): string {
    return nodes.map((node) => this.expression(node)).join(', ');
  }

  type(node: TypeName | undefined): string {
    const { type, typmod } = resolveTypeName(this.env, must(node));
    return typeText(this.env, { type, typmod });
  }

  order(nodes: readonly Ast[] | undefined): string {
    const key = ({ node, sortby_dir, sortby_nulls, useOp }: SortBy) =>
      words(
        this.expression(node),
        sortby_dir === 'SORTBY_DESC' && 'DESC',
        useOp && `USING ${stringsOf(useOp).at(-1)}`,
        sortby_nulls !== 'SORTBY_NULLS_DEFAULT' && sortby_nulls?.replace('SORTBY_NULLS_', 'NULLS '),
      );
    return nodes ? `ORDER BY ${allAs(nodes, 'SortBy').map(key).join(', ')}` : '';
  }

  window({ refname, partitionClause, orderClause, frameOptions = 0, startOffset, endOffset }: WindowDef): string {
    const flagged = (flags: Record<string, number>, shift = 0) =>
      Object.keys(flags).find((word) => frameOptions & (must(flags[word]) << shift));
    const start = words(startOffset && this.expression(startOffset), flagged(FRAME_STARTS));
    const end = words(endOffset && this.expression(endOffset), flagged(FRAME_STARTS, 1));
    const { given, between, ...modes } = FRAME;
    const frame = words(
      flagged(modes),
      frameOptions & between ? `BETWEEN ${start} AND ${end}` : start,
      flagged(FRAME_EXCLUSIONS),
    );
    return `(${words(refname && quoteIdentifier(refname), partitionClause && `PARTITION BY ${this.list(partitionClause)}`, this.order(orderClause), (frameOptions & given) !== 0 && frame)})`;
  }

  indirection(steps: readonly Ast[] = []): string {
    const bound = (node: Ast | undefined) => (node ? this.expression(node) : '');
    const step = (node: Ast) => {
      const indices = as(node, 'A_Indices');
      if (!indices) return 'A_Star' in node ? '.*' : `.${names([node])}`;
      return `[${indices.is_slice ? `${bound(indices.lidx)}:` : ''}${bound(indices.uidx)}]`;
    };
    return steps.map(step).join('');
  }

  #literal(node: PinnedLiteral): string {
    const text = literalText({ A_Const: node }) ?? '';
    if (node.pin) return deparse(this.env, constant(node.pin.type, node.pin.value));
    if (node.bsval) return `${node.bsval.bsval?.[0]?.toUpperCase()}'${node.bsval.bsval?.slice(1)}'`;
    if (node.isnull || node.sval || node.boolval) return node.isnull ? 'NULL' : node.sval ? quoteLiteral(text) : text;
    const type = typeOfNumber(text);
    return deparse(this.env, constant(type.oid, type.parse(text, this.env)));
  }

  #operator({ kind, name, lexpr, rexpr }: A_Expr, listType?: TypeId): Printed {
    const [bare = '', schema = 'pg_catalog'] = stringsOf(name).reverse();
    const symbol = this.#isVisible(schema) ? bare : `OPERATOR(${quoteIdentifier(schema)}.${bare})`;
    const operand = (node: Ast | undefined) => this.expression(node, SUM);
    const [first, second] = itemsOf(rexpr);
    const compared = (op: string) => comparisonSymbol(this.env, listType, op);
    switch (kind) {
      case 'AEXPR_OP_ANY':
      case 'AEXPR_OP_ALL':
        return [`${operand(lexpr)} ${symbol} ${kind.slice(-3)} (${this.expression(rexpr)})`, TEST];
      case 'AEXPR_DISTINCT':
      case 'AEXPR_NOT_DISTINCT':
        return [`${operand(lexpr)} IS ${kind.slice(6).replace('_', ' ')} FROM ${operand(rexpr)}`, TEST];
      case 'AEXPR_NULLIF':
        return `NULLIF(${this.list([must(lexpr), must(rexpr)])})`;
      case 'AEXPR_BETWEEN': {
        const bounds = [
          `${operand(lexpr)} ${compared('>=')} ${operand(first)}`,
          `${operand(lexpr)} ${compared('<=')} ${operand(second)}`,
        ];
        return [bounds.map((test) => (this.pretty ? test : `(${test})`)).join(' AND '), AND];
      }
      case 'AEXPR_IN':
        if (listType && !this.env.catalog.type(listType).element)
          return [
            `${operand(lexpr)} ${compared(symbol)} ${symbol === '=' ? 'ANY' : 'ALL'} (ARRAY[${this.list(itemsOf(rexpr))}])`,
            0,
          ];
        return [`${operand(lexpr)} ${symbol === '=' ? 'IN' : 'NOT IN'} (${this.list(itemsOf(rexpr))})`, TEST];
      default: {
        if (first) return [`${operand(lexpr)} ${symbol} ${operand(first)} AND ${operand(second)}`, TEST];
        if (!lexpr) return [`${symbol} ${this.expression(rexpr, ATOM)}`, TEST];
        const binding = Object.hasOwn(ARITHMETIC, symbol) ? must(ARITHMETIC[symbol]) : OPERATOR;
        const isComparison = /^(=|<>|[<>]=?)$/.test(symbol);
        const [left, right] =
          binding === OPERATOR ? (isComparison ? [OPERATOR, OPERATOR] : [ATOM, ATOM]) : [binding, binding + 1];
        return [
          `${this.expression(lexpr, left)} ${symbol} ${this.expression(rexpr, right)}`,
          isComparison ? TEST : binding,
        ];
      }
    }
  }

  #isVisible(schema: string): boolean {
    return schema === 'pg_catalog' || searchPath(this.env).some((other) => other.name === schema);
  }

  #call(node: FuncCall): string {
    const [name = '', schema = 'pg_catalog'] = stringsOf(node.funcname).reverse();
    const isVisible = this.#isVisible(schema);
    const args = (node.args ?? []).map((arg, i, all) =>
      words(node.func_variadic && i === all.length - 1 && 'VARIADIC', this.expression(arg)),
    );
    const field = name === 'extract' && node.funcformat === 'COERCE_SQL_SYNTAX' && literalText(node.args?.[0]);
    if (field && /^\w+$/.test(field)) return `EXTRACT(${field} FROM ${args[1]})`;
    const syntax = node.funcformat === 'COERCE_SQL_SYNTAX' && ownEntry(SQL_SYNTAX, name)?.(args);
    if (syntax) return syntax;
    const order = this.order(node.agg_order);
    const inside = words(
      node.agg_distinct && 'DISTINCT',
      node.agg_star ? '*' : args.join(', '),
      !node.agg_within_group && order,
    );
    return words(
      `${isVisible ? '' : `${quoteIdentifier(schema)}.`}${quoteIdentifier(name)}(${inside})`,
      node.agg_within_group && `WITHIN GROUP (${order})`,
      node.agg_filter && `FILTER (WHERE ${this.expression(node.agg_filter)})`,
      node.over && `OVER ${node.over.name ? quoteIdentifier(node.over.name) : this.window(node.over)}`,
    );
  }

  #sublink({ subLinkType, testexpr, operName, subselect }: SubLink): Printed {
    const query = this.subquery(must(subselect));
    if (subLinkType === 'ARRAY_SUBLINK') return `ARRAY${query}`;
    if (subLinkType === 'EXISTS_SUBLINK') return `(EXISTS ${query})`;
    if (!testexpr) return query;
    const test = operName ? `${stringsOf(operName).at(-1)} ${subLinkType?.slice(0, 3)}` : 'IN';
    return `(${this.expression(testexpr, SUM)} ${test} ${query})`;
  }

  #case({ arg, args, defresult }: NonNullable<ReturnType<typeof as<'CaseExpr'>>>, type?: TypeId): string {
    const outer = this.indent;
    const line = `\n${outer}        `;
    this.indent += '    ';
    const whens = allAs(args, 'CaseWhen').map(
      ({ expr, result }) => `${line}    WHEN ${this.expression(expr)} THEN ${this.expression(result)}`,
    );
    const otherwise = defresult ? this.expression(defresult) : type && deparse(this.env, constant(type, null));
    const text = `${line}${words('CASE', arg && this.expression(arg))}${whens.join('')}${otherwise ? `${line}    ELSE ${otherwise}` : ''}${line}END`;
    this.indent = outer;
    return text;
  }

  #print(node: Ast): Printed {
    if ('ColumnRef' in node) return this.column(node.ColumnRef);
    if ('A_Const' in node) return this.#literal(node.A_Const);
    if ('A_Expr' in node) return this.#operator(node.A_Expr, notesOn(node).type);
    if ('FuncCall' in node) return this.#call(node.FuncCall);
    if ('SubLink' in node) return this.#sublink(node.SubLink);
    if ('CaseExpr' in node) return this.#case(node.CaseExpr, notesOn(node).type);
    if ('ParamRef' in node) return `$${node.ParamRef.number}`;
    if ('SetToDefault' in node) return 'DEFAULT';
    if ('NamedArgExpr' in node)
      return `${quoteIdentifier(must(node.NamedArgExpr.name))} => ${this.expression(node.NamedArgExpr.arg)}`;
    if ('CoalesceExpr' in node) return `COALESCE(${this.list(node.CoalesceExpr.args)})`;
    if ('MinMaxExpr' in node) return `${node.MinMaxExpr.op?.slice(3)}(${this.list(node.MinMaxExpr.args)})`;
    if ('A_ArrayExpr' in node) return `ARRAY[${this.list(node.A_ArrayExpr.elements)}]`;
    if ('GroupingFunc' in node) return `GROUPING(${this.list(node.GroupingFunc.args)})`;
    if ('RowExpr' in node)
      return `${node.RowExpr.row_format === 'COERCE_IMPLICIT_CAST' ? '' : 'ROW'}(${this.list(node.RowExpr.args)})`;
    if ('NullTest' in node)
      return [`${this.expression(node.NullTest.arg, SUM)} ${node.NullTest.nulltesttype?.replaceAll('_', ' ')}`, TEST];
    if ('BooleanTest' in node)
      return [
        `${this.expression(node.BooleanTest.arg, SUM)} ${node.BooleanTest.booltesttype?.replaceAll('_', ' ')}`,
        TEST,
      ];
    if ('CollateClause' in node)
      return [
        `${this.expression(node.CollateClause.arg, ATOM)} COLLATE ${names(node.CollateClause.collname?.slice(-1))}`,
        PRODUCT + 1,
      ];
    if ('BoolExpr' in node) {
      const { boolop = 'AND_EXPR', args = [] } = node.BoolExpr;
      if (boolop === 'NOT_EXPR') return [`NOT ${this.expression(args[0], NOT)}`, NOT];
      const binding = boolop === 'AND_EXPR' ? AND : OR;
      return [args.map((arg) => this.expression(arg, binding)).join(` ${boolop.replace('_EXPR', '')} `), binding];
    }
    if ('TypeCast' in node) {
      const { arg, typeName } = node.TypeCast;
      const [value, type] = [this.expression(arg, ATOM), this.type(typeName)];
      if (as(arg, 'A_Const')) return value.endsWith(`::${type}`) ? value : `${value}::${type}`;
      return this.pretty || (arg && 'A_ArrayExpr' in arg) ? `${value}::${type}` : `(${value})::${type}`;
    }
    if ('A_Indirection' in node) {
      const { arg, indirection } = node.A_Indirection;
      const isBare = as(arg, 'ColumnRef') && as(indirection?.[0], 'A_Indices');
      return `${isBare ? this.expression(arg) : `(${this.expression(arg)})`}${this.indirection(indirection)}`;
    }
    if ('SQLValueFunction' in node) {
      const { op = 'SVFOP_USER', typmod = 0 } = node.SQLValueFunction;
      return op.slice('SVFOP_'.length).replace(/_N$/, `(${typmod})`);
    }
    if ('GroupingSet' in node) {
      const { kind = 'GROUPING_SET_EMPTY', content } = node.GroupingSet;
      const word = kind.slice('GROUPING_SET_'.length).replace('SETS', 'GROUPING SETS ').replace('EMPTY', '');
      const isLone = (item: Ast) => kind === 'GROUPING_SET_SETS' && !('GroupingSet' in item || 'RowExpr' in item);
      const items = (content ?? []).map((item) =>
        isLone(item) ? `(${this.expression(item)})` : this.expression(item),
      );
      return `${word}(${items.join(', ')})`;
    }
    throw unsupported(`printing ${describeKind(kindOf(node))}`);
  }
}
