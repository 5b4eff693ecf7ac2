// The SQL that would create a routine again, in parts and whole.
import type { Env } from '../../catalog/env.ts';
import { isInput, type Parameter } from '../../catalog/schema/definitions.ts';
import { splitIdentifiers } from '../../catalog/schema/names.ts';
import { quoteIdentifier, quoteLiteral } from '../../catalog/schema/quote.ts';
import { regtype } from '../../catalog/types/reg.ts';
import { routineBody } from '../views/definition.ts';
import { words } from './definitions.ts';
import type { Described } from './routines.ts';
import { expressionText, qualified } from './sql-text.ts';

/** PostgreSQL does not show the cast that fits a number to its parameter. */
const WIDENED_NUMBER = /^\(([\d.]+)\)::(numeric|bigint|real|double precision)$/;

const declared = (env: Env, { name, type }: Parameter) =>
  words(name && quoteIdentifier(name), regtype.format(type, env));

export function argumentsText(env: Env, { parameters, procedure }: Described, withDefaults: boolean): string {
  return parameters
    .filter(({ mode }) => mode !== 'table')
    .map((parameter) =>
      words(
        (procedure || parameter.mode !== 'in') && parameter.mode.toUpperCase(),
        declared(env, parameter),
        withDefaults &&
          isInput(parameter) &&
          parameter.default &&
          `DEFAULT ${expressionText(env, parameter.default).replace(WIDENED_NUMBER, '$1')}`,
      ),
    )
    .join(', ');
}

export function resultText(env: Env, { parameters, procedure, returns, returnsSet }: Described): string | null {
  if (procedure) return null;
  const columns = parameters.filter(({ mode }) => mode === 'table');
  if (columns.length > 0) return `TABLE(${columns.map((column) => declared(env, column)).join(', ')})`;
  return words(returnsSet && 'SETOF', regtype.format(returns, env));
}

export const sqlBodyText = (env: Env, { name, statements }: Described): string | null =>
  statements ? routineBody(env, name, statements) : null;

export function routineDefinition(env: Env, routine: Described): string {
  const { procedure, source, cost, rows } = routine;
  const noun = procedure ? 'procedure' : 'function';
  let tag = noun;
  while (source.includes(`$${tag}`)) tag += 'x';
  const attributes = words(
    routine.volatility !== 'volatile' && routine.volatility.toUpperCase(),
    routine.parallel !== 'unsafe' && `PARALLEL ${routine.parallel.toUpperCase()}`,
    routine.strict && 'STRICT',
    routine.securityDefiner && 'SECURITY DEFINER',
    routine.leakproof && 'LEAKPROOF',
    cost && cost !== 100 && `COST ${cost}`,
    rows && rows !== 1000 && `ROWS ${rows}`,
  );
  const settings = Object.entries(routine.settings).map(([name, value]) => {
    const values = name === 'search_path' ? splitIdentifiers(value) : [value];
    return ` SET ${name} TO ${values.map(quoteLiteral).join(', ')}`;
  });
  const lines = [
    `CREATE OR REPLACE ${noun.toUpperCase()} ${qualified(env, routine)}(${argumentsText(env, routine, true)})`,
    !procedure && ` RETURNS ${resultText(env, routine)}`,
    ` LANGUAGE ${routine.language}`,
    attributes && ` ${attributes}`,
    ...settings,
    sqlBodyText(env, routine) ?? `AS $${tag}$${source}$${tag}$`,
  ];
  return `${lines.filter(Boolean).join('\n')}\n`;
}
