// PostgreSQL's operators are functions that can also be called by name, as `int4pl(1, 2)`. This must be imported
// after the operators that it names.
import { builtinTypeNamed } from '../types/type.ts';
import { builtinsNamed, defineFunction } from './function.ts';

const COMPARISONS = { '=': 'eq', '<>': 'ne', '<': 'lt', '<=': 'le', '>': 'gt', '>=': 'ge' };
const ARITHMETIC = { '+': 'pl', '-': 'mi', '*': 'mul', '/': 'div', '%': 'mod' };

function nameOperators(prefix: string, suffixes: Readonly<Record<string, string>>, ...typeNames: string[]): void {
  const args = String(typeNames.map((name) => builtinTypeNamed(name)?.oid));
  for (const [symbol, suffix] of Object.entries(suffixes)) {
    const operator = builtinsNamed(symbol).find((candidate) => String(candidate.args) === args);
    if (operator?.kind !== 'operator') continue;
    const { args: types, returns, volatility, implement, steps } = operator;
    defineFunction({ kind: 'function', name: prefix + suffix, args: types, returns, volatility, implement, steps });
  }
}

for (const [family, sizes] of [
  ['int', '248'],
  ['float', '48'],
] as const) {
  for (const left of sizes) {
    nameOperators(family + left, { '-': 'um', '@': 'abs' }, family + left);
    for (const right of sizes)
      nameOperators(
        family + left + (left === right ? '' : right),
        { ...COMPARISONS, ...ARITHMETIC },
        family + left,
        family + right,
      );
  }
}
for (const type of ['bool', 'char', 'name', 'bpchar', 'bytea', 'oid', 'tid'])
  nameOperators(type, COMPARISONS, type, type);
for (const type of [
  'numeric',
  'date',
  'time',
  'timetz',
  'timestamp',
  'timestamptz',
  'interval',
  'uuid',
  'jsonb',
  'record',
])
  nameOperators(`${type}_`, COMPARISONS, type, type);
for (const type of ['int2', 'int4', 'int8']) nameOperators(type, { '&': 'and', '|': 'or', '#': 'xor' }, type, type);
nameOperators('interval_', { '+': 'pl', '-': 'mi' }, 'interval', 'interval');
nameOperators('text', { '~~': 'like', '!~~': 'nlike', '~~*': 'iclike', '!~~*': 'icnlike' }, 'text', 'text');
nameOperators('text', { '~': 'regexeq', '!~': 'regexne', '~*': 'icregexeq', '!~*': 'icregexne' }, 'text', 'text');
nameOperators('', { '~~': 'like', '!~~': 'notlike' }, 'text', 'text');
nameOperators('bytea', { '||': 'cat' }, 'bytea', 'bytea');
nameOperators('array_', COMPARISONS, 'anyarray', 'anyarray');
nameOperators('numeric_', { '+': 'add', '-': 'sub', '*': 'mul', '/': 'div', '%': 'mod' }, 'numeric', 'numeric');
nameOperators(
  'text',
  { '=': 'eq', '<>': 'ne', '<': '_lt', '<=': '_le', '>': '_gt', '>=': '_ge', '||': 'cat' },
  'text',
  'text',
);
