import { LRUCache } from 'lru-cache';
import { splitQuantity, trimAscii } from './ascii.ts';
import { SqlError, SqlState } from './errors.ts';

export interface SettingDefinition {
  /** As SHOW spells it. */
  readonly name: string;
  readonly initial: string;
  readonly description: string;
  readonly kind: 'bool' | 'integer' | 'real' | 'enum' | 'string';
  readonly unit?: 'ms' | 'kB';
  readonly range?: readonly [min: number, max: number];
  readonly choices?: readonly string[];
  /** Sent to the client as ParameterStatus whenever it changes. */
  readonly reported?: boolean;
  readonly readOnly?: boolean;
  readonly superuserOnly?: boolean;
  /** Cannot change how a statement is bound, planned or evaluated, so sessions that differ in it share plans. */
  readonly planNeutral?: boolean;
  /** Checks a string setting and gives its canonical spelling, or undefined if it is invalid. */
  readonly canonical?: (text: string, current: string) => string | undefined;
}

const definitions = new Map<string, SettingDefinition>();

/** A feature defines its settings beside its own code. */
export function defineSetting(definition: SettingDefinition): void {
  definitions.set(definition.name.toLowerCase(), definition);
}

export const settingDefinitions = (): ReadonlyMap<string, SettingDefinition> => definitions;

const CUSTOM_NAME = /^(?:[\p{L}_][\p{L}\d_$]*(?:\.(?!$)|$))+$/u;

const UNITS = {
  ms: { d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000, ms: 1, us: 0.001 },
  kB: { TB: 2 ** 30, GB: 2 ** 20, MB: 1024, kB: 1, B: 1 / 1024 },
} satisfies Record<string, Record<string, number>>;

export function parseBoolean(text: string): boolean | undefined {
  const word = trimAscii(text).toLowerCase();
  if (word === '') return undefined;
  if ('true'.startsWith(word) || 'yes'.startsWith(word) || word === 'on' || word === '1') return true;
  if ('false'.startsWith(word) || 'no'.startsWith(word) || word === 'off' || word === 'of' || word === '0')
    return false;
  return undefined;
}

function canonicalNumber({ name, kind, unit, range }: SettingDefinition, text: string): string | undefined {
  const [digits, suffix] = splitQuantity(text);
  const units: Record<string, number> = unit ? UNITS[unit] : {};
  const exact = Number(digits) * (suffix ? Number(units[suffix]) : 1);
  if (Number.isNaN(exact)) return undefined;
  const value = kind === 'integer' ? Math.round(exact) : exact;
  if (range && (value < range[0] || value > range[1])) {
    const message = `${value}${unit ? ` ${unit}` : ''} is outside the valid range for parameter "${name}" (${range.join(' .. ')})`;
    throw new SqlError(SqlState.invalidParameterValue, message);
  }
  return String(value);
}

function canonicalValue(definition: SettingDefinition, text: string, current: string): string | undefined {
  switch (definition.kind) {
    case 'bool': {
      const value = parseBoolean(text);
      return value === undefined ? undefined : value ? 'on' : 'off';
    }
    case 'enum':
      return [text.toLowerCase(), parseBoolean(text) ? 'on' : parseBoolean(text) === false ? 'off' : text].find(
        (word) => definition.choices?.includes(word),
      );
    case 'string':
      return definition.canonical ? definition.canonical(text, current) : text;
    default:
      return canonicalNumber(definition, text);
  }
}

/** An immutable set of values, so that a rollback is an assignment. Names are in lower case. */
export class Settings {
  #fingerprint: string | undefined;
  #packed: string | undefined;

  /** `changed` holds only what differs from the built-in defaults, and is plain data. */
  constructor(readonly changed: Readonly<Record<string, string>> = {}) {}

  find(name: string): string | undefined {
    return Object.hasOwn(this.changed, name) ? this.changed[name] : definitions.get(name)?.initial;
  }

  text(name: string): string {
    const value = this.find(name);
    if (value === undefined) throw unknownSetting(name);
    return value;
  }

  isOn(name: string): boolean {
    return this.text(name) === 'on';
  }

  /** In the setting's own unit. */
  number(name: string): number {
    return Number(this.text(name));
  }

  /** As SHOW prints it: in the largest unit that keeps it whole. */
  show(name: string): string {
    const text = this.text(name);
    const unit = definitions.get(name)?.unit;
    if (!unit || Number(text) <= 0) return text;
    const [suffix, size] = Object.entries(UNITS[unit]).find(([, size]) => Number.isInteger(Number(text) / size)) ?? [
      unit,
      1,
    ];
    return `${Number(text) / size}${suffix}`;
  }

  /** Checks a value as a user typed it. */
  with(name: string, text: string): Settings {
    const definition = definitions.get(name);
    if (!definition) {
      // PostgreSQL keeps any dotted name for applications to use.
      if (!name.includes('.') || name.startsWith('skerry.')) throw unknownSetting(name);
      if (!CUSTOM_NAME.test(name))
        throw new SqlError(SqlState.invalidName, `invalid configuration parameter name "${name}"`);
      return this.withTrusted(name, text);
    }
    if (definition.readOnly)
      throw new SqlError(SqlState.cantChangeRuntimeParam, `parameter "${name}" cannot be changed`);
    const value = canonicalValue(definition, text, this.text(name));
    if (value === undefined) {
      throw new SqlError(
        SqlState.invalidParameterValue,
        `invalid value for parameter "${definition.name}": "${text}"`,
        {
          hint: definition.choices && `Available values: ${definition.choices.join(', ')}.`,
        },
      );
    }
    return this.withTrusted(name, value);
  }

  withTrusted(name: string, value: string): Settings {
    return this.find(name) === value ? this : new Settings({ ...this.changed, [name]: value });
  }

  /** Equal for settings under which a statement gets the same plan. */
  get fingerprint(): string {
    this.#fingerprint ??= JSON.stringify(
      Object.entries(this.changed)
        .filter(([name]) => definitions.has(name) && !definitions.get(name)?.planNeutral)
        .sort(),
    );
    return this.#fingerprint;
  }

  /** For another node. They go with every call and seldom change, so both ends keep the work of converting them. */
  get packed(): string {
    this.#packed ??= JSON.stringify(this.changed);
    return this.#packed;
  }
}

const unpacked = new LRUCache<string, Settings>({
  maxSize: 1 << 20,
  sizeCalculation: (_, packed) => packed.length,
  memoMethod: (packed) => new Settings(JSON.parse(packed)),
});

export const unpackSettings = (packed: string): Settings => unpacked.memo(packed);

function unknownSetting(name: string): SqlError {
  return new SqlError(SqlState.undefinedObject, `unrecognized configuration parameter "${name}"`);
}
