// Settings that clients, dumps and tools set or read, and that change nothing in Skerry: each tunes a mechanism
// that it does not have, or has one possible value.
import { unsupported } from './errors.ts';
import { defineSetting, parseBoolean, type SettingDefinition } from './settings.ts';

function inert(name: string, initial: string, more: Partial<SettingDefinition> = {}): void {
  const kind = /^(on|off)$/.test(initial) ? 'bool' : /^-?\d+$/.test(initial) ? 'integer' : 'string';
  const description = 'Accepted for compatibility with PostgreSQL. It has no effect.';
  defineSetting({ name, initial, kind, description, planNeutral: true, ...more });
}

const pairs = (list: string) =>
  list
    .trim()
    .split(/\s+/)
    .map((pair) => pair.split('=') as [string, string]);

for (const [name, initial] of pairs(`
  synchronize_seqscans=on escape_string_warning=on jit=off geqo=on
  enable_seqscan=on enable_indexscan=on enable_indexonlyscan=on enable_bitmapscan=on enable_tidscan=on enable_sort=on
  enable_incremental_sort=on enable_hashagg=on enable_material=on enable_memoize=on enable_gathermerge=on
  enable_partitionwise_join=off enable_partitionwise_aggregate=off enable_parallel_hash=on enable_parallel_append=on
  enable_partition_pruning=on parallel_leader_participation=on max_parallel_workers_per_gather=2 max_parallel_workers=8
  max_parallel_maintenance_workers=2 default_statistics_target=100 from_collapse_limit=8 join_collapse_limit=8
  geqo_threshold=12 effective_io_concurrency=1 tcp_keepalives_idle=0 tcp_keepalives_interval=0 tcp_keepalives_count=0
  force_parallel_mode=off log_statement=none log_min_messages=warning log_min_error_statement=error log_duration=off
  lc_messages=C lc_monetary=C lc_numeric=C lc_time=C temp_tablespaces= restrict_nonsystem_relation_kind=
  default_toast_compression=pglz backslash_quote=safe_encoding
  constraint_exclusion=partition plan_cache_mode=auto min_parallel_table_scan_size=8MB min_parallel_index_scan_size=512kB
  allow_system_table_mods=off commit_delay=0 commit_siblings=5 compute_query_id=auto enable_async_append=on geqo_effort=5
  debug_pretty_print=on debug_print_parse=off debug_print_plan=off debug_print_rewritten=off debug_discard_caches=0
  gin_fuzzy_search_limit=0 gin_pending_list_limit=4MB jit_expressions=on jit_inline_above_cost=500000 jit_tuple_deforming=on
  jit_optimize_above_cost=500000 log_error_verbosity=default log_lock_waits=off log_temp_files=-1 log_parameter_max_length=-1
  maintenance_io_concurrency=10 max_stack_depth=2MB stats_fetch_consistency=cache tcp_user_timeout=0 track_functions=none
  track_io_timing=off vacuum_cost_limit=200 vacuum_freeze_min_age=50000000 vacuum_freeze_table_age=150000000
  geqo_generations=0 geqo_pool_size=0 trace_notify=off trace_sort=off vacuum_cost_page_dirty=20 vacuum_cost_page_hit=1
  vacuum_cost_page_miss=2 vacuum_failsafe_age=1600000000 vacuum_multixact_failsafe_age=1600000000
  vacuum_multixact_freeze_min_age=5000000 vacuum_multixact_freeze_table_age=150000000 log_parameter_max_length_on_error=0
  logical_decoding_work_mem=64MB wal_skip_threshold=2MB wal_sender_timeout=1min backend_flush_after=0
  wal_compression=off plpgsql.print_strict_params=off client_connection_check_interval=0 temp_buffers=8MB effective_cache_size=4GB`))
  inert(name, initial);

for (const [name, initial] of pairs(`
  seq_page_cost=1 random_page_cost=4 cpu_tuple_cost=0.01 cpu_index_tuple_cost=0.005 cpu_operator_cost=0.0025
  parallel_setup_cost=1000 parallel_tuple_cost=0.1 cursor_tuple_fraction=0.1 hash_mem_multiplier=2 jit_above_cost=100000
  geqo_seed=0 geqo_selection_bias=2 recursive_worktable_factor=10`))
  inert(name, initial, { kind: 'real' });

for (const [name, initial] of pairs(`
  block_size=8192 max_index_keys=32 max_function_args=100 max_prepared_transactions=0 max_locks_per_transaction=64
  wal_level=minimal fsync=on autovacuum=off data_checksums=off hot_standby=off track_counts=on track_activities=on
  shared_preload_libraries= shared_buffers=0 max_worker_processes=0 max_wal_senders=0 max_replication_slots=0 cluster_name=`))
  inert(name, initial, { readOnly: true });

const oneOf = (name: string, ...choices: string[]) => inert(name, choices[0] as string, { kind: 'enum', choices });

inert('in_hot_standby', 'off', { readOnly: true, reported: true });
inert('maintenance_work_mem', '65536', { unit: 'kB' });
inert('vacuum_cost_delay', '0', { kind: 'real', unit: 'ms', range: [0, 100] });
inert('log_min_duration_statement', '-1', { unit: 'ms' });
oneOf('synchronous_commit', 'on', 'off', 'local', 'remote_write', 'remote_apply');
oneOf('xmloption', 'content', 'document');
oneOf('xmlbinary', 'base64', 'hex');
oneOf('default_table_access_method', 'heap');
oneOf('default_tablespace', '', 'pg_default');
oneOf('password_encryption', 'scram-sha-256');
inert('default_with_oids', 'off', {
  kind: 'string',
  canonical(text) {
    if (parseBoolean(text)) throw unsupported('a table WITH OIDS');
    return parseBoolean(text) === false ? 'off' : undefined;
  },
});
oneOf('array_nulls', 'on');
