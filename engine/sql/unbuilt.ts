// Parts of PostgreSQL that Skerry lacks. Naming one is a missing feature, and not a user's mistake.
import { unsupported } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { TypeId } from '../../catalog/types/type.ts';

const NAMES = {
  type: /^(xml|event_trigger|(pg|txid)_snapshot|(big|small)?serial[248]?)$/,
  column: /^[xc](min|max)$/,
  function: new RegExp(
    `^(${[
      '(table|query|cursor|schema|database)_to_xml(schema|_and_xmlschema)?',
      'xpath(_exists)?|xml(agg|comment|exists|_is_well_formed(_document|_content)?)',
      'lo_(close|create?|export|from_bytea|get|import|lseek(64)?|open|put|tell(64)?|truncate(64)?|unlink)|lo(read|write)',
      'ts_(debug|parse|rewrite|stat|token_type)',
      '(pg|txid)_(current_snapshot|snapshot_x(ip|min|max)|visible_in_snapshot)|txid_status|pg_xact_status',
      'hash_(numeric|array|record|range)(_extended)?|jsonb_hash(_extended)?|satisfies_hash_partition',
      'brin_(de)?summarize_(range|new_values)|gin_clean_pending_list|makeaclitem|has_parameter_privilege|mxid_age',
      'pg_(backup|control|current_wal|event_trigger|logical|ls|replication|wal_replay|walfile|xact_commit)_\\w+',
      'pg_\\w+_replication_slot|pg_(read(_binary)?|stat)_file|pg_(promote|reload_conf|switch_wal|column_compression)',
      'pg_(identify_object(_as_address)?|get_object_address)|to_ascii',
    ].join('|')})$`,
  ),
};

/** For a name that was not found. */
export function refuseUnbuilt(kind: keyof typeof NAMES, name: string, location?: number): void {
  if (NAMES[kind].test(name)) throw unsupported(`${kind === 'column' ? 'system column' : kind} ${name}`, location);
}

/** For an operation on these types that was not found. */
export function refuseGeometry(catalog: Catalog, types: readonly TypeId[], what: string, location?: number): void {
  if (types.some((type) => catalog.type(type).category === 'G')) throw unsupported(what, location);
}
