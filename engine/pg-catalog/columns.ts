// The columns of PostgreSQL 15's catalog, in the notation that `define.ts` reads.
export const PG_CATALOG = `
pg_aggregate=2600: aggfnoid:regproc aggkind:char aggnumdirectargs:int2 aggtransfn:regproc aggfinalfn:regproc
  aggcombinefn:regproc aggserialfn:regproc aggdeserialfn:regproc aggmtransfn:regproc aggminvtransfn:regproc
  aggmfinalfn:regproc aggfinalextra:bool aggmfinalextra:bool aggfinalmodify:char aggmfinalmodify:char aggsortop:oid
  aggtranstype:oid aggtransspace:int4 aggmtranstype:oid aggmtransspace:int4 agginitval:text aggminitval:text
pg_am=2601: oid:oid amname amhandler:regproc amtype:char
pg_amop=2602: oid:oid amopfamily:oid amoplefttype:oid amoprighttype:oid amopstrategy:int2 amoppurpose:char amopopr:oid
  amopmethod:oid amopsortfamily:oid
pg_amproc=2603: oid:oid amprocfamily:oid amproclefttype:oid amprocrighttype:oid amprocnum:int2 amproc:regproc
pg_attrdef=2604: oid:oid adrelid:oid adnum:int2 adbin:pg_node_tree
pg_attribute=1249: attrelid:oid attname atttypid:oid attstattarget:int4 attlen:int2 attnum:int2 attndims:int4
  attcacheoff:int4 atttypmod:int4 attbyval:bool attalign:char attstorage:char attcompression:char attnotnull:bool
  atthasdef:bool atthasmissing:bool attidentity:char attgenerated:char attisdropped:bool attislocal:bool
  attinhcount:int4 attcollation:oid attacl:_aclitem attoptions:_text attfdwoptions:_text attmissingval:_text
pg_auth_members=1261: roleid:oid member:oid grantor:oid admin_option:bool
pg_authid=1260: oid:oid rolname rolsuper:bool rolinherit:bool rolcreaterole:bool rolcreatedb:bool rolcanlogin:bool
  rolreplication:bool rolbypassrls:bool rolconnlimit:int4 rolpassword:text rolvaliduntil:timestamptz
pg_cast=2605: oid:oid castsource:oid casttarget:oid castfunc:oid castcontext:char castmethod:char
pg_class=1259: oid:oid relname relnamespace:oid reltype:oid reloftype:oid relowner:oid relam:oid relfilenode:oid
  reltablespace:oid relpages:int4 reltuples:float4 relallvisible:int4 reltoastrelid:oid relhasindex:bool
  relisshared:bool relpersistence:char relkind:char relnatts:int2 relchecks:int2 relhasrules:bool relhastriggers:bool
  relhassubclass:bool relrowsecurity:bool relforcerowsecurity:bool relispopulated:bool relreplident:char
  relispartition:bool relrewrite:oid relfrozenxid:xid relminmxid:xid relacl:_aclitem reloptions:_text
  relpartbound:pg_node_tree
pg_collation=3456: oid:oid collname collnamespace:oid collowner:oid collprovider:char collisdeterministic:bool
  collencoding:int4 collcollate:text collctype:text colliculocale:text collversion:text
pg_constraint=2606: oid:oid conname connamespace:oid contype:char condeferrable:bool condeferred:bool
  convalidated:bool conrelid:oid contypid:oid conindid:oid conparentid:oid confrelid:oid confupdtype:char
  confdeltype:char confmatchtype:char conislocal:bool coninhcount:int4 connoinherit:bool conkey:_int2 confkey:_int2
  conpfeqop:_oid conppeqop:_oid conffeqop:_oid confdelsetcols:_int2 conexclop:_oid conbin:pg_node_tree
pg_conversion=2607: oid:oid conname connamespace:oid conowner:oid conforencoding:int4 contoencoding:int4
  conproc:regproc condefault:bool
pg_database=1262: oid:oid datname datdba:oid encoding:int4 datlocprovider:char datistemplate:bool datallowconn:bool
  datconnlimit:int4 datfrozenxid:xid datminmxid:xid dattablespace:oid datcollate:text datctype:text daticulocale:text
  datcollversion:text datacl:_aclitem
pg_db_role_setting=2964: setdatabase:oid setrole:oid setconfig:_text
pg_default_acl=826: oid:oid defaclrole:oid defaclnamespace:oid defaclobjtype:char defaclacl:_aclitem
pg_depend=2608: classid:oid objid:oid objsubid:int4 refclassid:oid refobjid:oid refobjsubid:int4 deptype:char
pg_description=2609: objoid:oid classoid:oid objsubid:int4 description:text
pg_enum=3501: oid:oid enumtypid:oid enumsortorder:float4 enumlabel
pg_event_trigger=3466: oid:oid evtname evtevent evtowner:oid evtfoid:oid evtenabled:char evttags:_text
pg_extension=3079: oid:oid extname extowner:oid extnamespace:oid extrelocatable:bool extversion:text extconfig:_oid
  extcondition:_text
pg_foreign_data_wrapper=2328: oid:oid fdwname fdwowner:oid fdwhandler:oid fdwvalidator:oid fdwacl:_aclitem
  fdwoptions:_text
pg_foreign_server=1417: oid:oid srvname srvowner:oid srvfdw:oid srvtype:text srvversion:text srvacl:_aclitem
  srvoptions:_text
pg_foreign_table=3118: ftrelid:oid ftserver:oid ftoptions:_text
pg_index=2610: indexrelid:oid indrelid:oid indnatts:int2 indnkeyatts:int2 indisunique:bool indnullsnotdistinct:bool
  indisprimary:bool indisexclusion:bool indimmediate:bool indisclustered:bool indisvalid:bool indcheckxmin:bool
  indisready:bool indislive:bool indisreplident:bool indkey:int2vector indcollation:oidvector indclass:oidvector
  indoption:int2vector indexprs:pg_node_tree indpred:pg_node_tree
pg_inherits=2611: inhrelid:oid inhparent:oid inhseqno:int4 inhdetachpending:bool
pg_init_privs=3394: objoid:oid classoid:oid objsubid:int4 privtype:char initprivs:_aclitem
pg_language=2612: oid:oid lanname lanowner:oid lanispl:bool lanpltrusted:bool lanplcallfoid:oid laninline:oid
  lanvalidator:oid lanacl:_aclitem
pg_largeobject=2613: loid:oid pageno:int4 data:bytea
pg_largeobject_metadata=2995: oid:oid lomowner:oid lomacl:_aclitem
pg_namespace=2615: oid:oid nspname nspowner:oid nspacl:_aclitem
pg_opclass=2616: oid:oid opcmethod:oid opcname opcnamespace:oid opcowner:oid opcfamily:oid opcintype:oid
  opcdefault:bool opckeytype:oid
pg_operator=2617: oid:oid oprname oprnamespace:oid oprowner:oid oprkind:char oprcanmerge:bool oprcanhash:bool
  oprleft:oid oprright:oid oprresult:oid oprcom:oid oprnegate:oid oprcode:regproc oprrest:regproc oprjoin:regproc
pg_opfamily=2753: oid:oid opfmethod:oid opfname opfnamespace:oid opfowner:oid
pg_parameter_acl=6243: oid:oid parname:text paracl:_aclitem
pg_partitioned_table=3350: partrelid:oid partstrat:char partnatts:int2 partdefid:oid partattrs:int2vector
  partclass:oidvector partcollation:oidvector partexprs:pg_node_tree
pg_policy=3256: oid:oid polname polrelid:oid polcmd:char polpermissive:bool polroles:_oid polqual:pg_node_tree
  polwithcheck:pg_node_tree
pg_proc=1255: oid:oid proname pronamespace:oid proowner:oid prolang:oid procost:float4 prorows:float4 provariadic:oid
  prosupport:regproc prokind:char prosecdef:bool proleakproof:bool proisstrict:bool proretset:bool provolatile:char
  proparallel:char pronargs:int2 pronargdefaults:int2 prorettype:oid proargtypes:oidvector proallargtypes:_oid
  proargmodes:_char proargnames:_text proargdefaults:pg_node_tree protrftypes:_oid prosrc:text probin:text
  prosqlbody:pg_node_tree proconfig:_text proacl:_aclitem
pg_publication=6104: oid:oid pubname pubowner:oid puballtables:bool pubinsert:bool pubupdate:bool pubdelete:bool
  pubtruncate:bool pubviaroot:bool
pg_publication_namespace=6237: oid:oid pnpubid:oid pnnspid:oid
pg_publication_rel=6106: oid:oid prpubid:oid prrelid:oid prqual:pg_node_tree prattrs:int2vector
pg_range=3541: rngtypid:oid rngsubtype:oid rngmultitypid:oid rngcollation:oid rngsubopc:oid rngcanonical:regproc
  rngsubdiff:regproc
pg_rewrite=2618: oid:oid rulename ev_class:oid ev_type:char ev_enabled:char is_instead:bool ev_qual:pg_node_tree
  ev_action:pg_node_tree
pg_seclabel=3596: objoid:oid classoid:oid objsubid:int4 provider:text label:text
pg_sequence=2224: seqrelid:oid seqtypid:oid seqstart:int8 seqincrement:int8 seqmax:int8 seqmin:int8 seqcache:int8
  seqcycle:bool
pg_shdepend=1214: dbid:oid classid:oid objid:oid objsubid:int4 refclassid:oid refobjid:oid deptype:char
pg_shdescription=2396: objoid:oid classoid:oid description:text
pg_shseclabel=3592: objoid:oid classoid:oid provider:text label:text
pg_statistic=2619: starelid:oid staattnum:int2 stainherit:bool stanullfrac:float4 stawidth:int4 stadistinct:float4
  stakind1:int2 stakind2:int2 stakind3:int2 stakind4:int2 stakind5:int2 staop1:oid staop2:oid staop3:oid staop4:oid
  staop5:oid stacoll1:oid stacoll2:oid stacoll3:oid stacoll4:oid stacoll5:oid stanumbers1:_float4 stanumbers2:_float4
  stanumbers3:_float4 stanumbers4:_float4 stanumbers5:_float4 stavalues1:_text stavalues2:_text stavalues3:_text
  stavalues4:_text stavalues5:_text
pg_statistic_ext=3381: oid:oid stxrelid:oid stxname stxnamespace:oid stxowner:oid stxstattarget:int4
  stxkeys:int2vector stxkind:_char stxexprs:pg_node_tree
pg_subscription=6100: oid:oid subdbid:oid subskiplsn:pg_lsn subname subowner:oid subenabled:bool subbinary:bool
  substream:bool subtwophasestate:char subdisableonerr:bool subconninfo:text subslotname subsynccommit:text
  subpublications:_text
pg_subscription_rel=6102: srsubid:oid srrelid:oid srsubstate:char srsublsn:pg_lsn
pg_tablespace=1213: oid:oid spcname spcowner:oid spcacl:_aclitem spcoptions:_text
pg_transform=3576: oid:oid trftype:oid trflang:oid trffromsql:regproc trftosql:regproc
pg_trigger=2620: oid:oid tgrelid:oid tgparentid:oid tgname tgfoid:oid tgtype:int2 tgenabled:char tgisinternal:bool
  tgconstrrelid:oid tgconstrindid:oid tgconstraint:oid tgdeferrable:bool tginitdeferred:bool tgnargs:int2
  tgattr:int2vector tgargs:bytea tgqual:pg_node_tree tgoldtable tgnewtable
pg_ts_config=3602: oid:oid cfgname cfgnamespace:oid cfgowner:oid cfgparser:oid
pg_ts_config_map=3603: mapcfg:oid maptokentype:int4 mapseqno:int4 mapdict:oid
pg_ts_dict=3600: oid:oid dictname dictnamespace:oid dictowner:oid dicttemplate:oid dictinitoption:text
pg_ts_parser=3601: oid:oid prsname prsnamespace:oid prsstart:regproc prstoken:regproc prsend:regproc
  prsheadline:regproc prslextype:regproc
pg_ts_template=3764: oid:oid tmplname tmplnamespace:oid tmplinit:regproc tmpllexize:regproc
pg_type=1247: oid:oid typname typnamespace:oid typowner:oid typlen:int2 typbyval:bool typtype:char typcategory:char
  typispreferred:bool typisdefined:bool typdelim:char typrelid:oid typsubscript:regproc typelem:oid typarray:oid
  typinput:regproc typoutput:regproc typreceive:regproc typsend:regproc typmodin:regproc typmodout:regproc
  typanalyze:regproc typalign:char typstorage:char typnotnull:bool typbasetype:oid typtypmod:int4 typndims:int4
  typcollation:oid typdefaultbin:pg_node_tree typdefault:text typacl:_aclitem
pg_user_mapping=1418: oid:oid umuser:oid umserver:oid umoptions:_text
pg_available_extension_versions: name version:text installed:bool superuser:bool trusted:bool relocatable:bool schema
  requires:_name comment:text
pg_available_extensions: name default_version:text installed_version:text comment:text
pg_group: groname grosysid:oid grolist:_oid
pg_indexes: schemaname tablename indexname tablespace indexdef:text
pg_matviews: schemaname matviewname matviewowner tablespace hasindexes:bool ispopulated:bool definition:text
pg_policies: schemaname tablename policyname permissive:text roles:_name cmd:text qual:text with_check:text
pg_prepared_xacts: transaction:xid gid:text prepared:timestamptz owner database
pg_publication_tables: pubname schemaname tablename attnames:_name rowfilter:text
pg_replication_slots: slot_name plugin slot_type:text datoid:oid database temporary:bool active:bool active_pid:int4
  xmin:xid catalog_xmin:xid restart_lsn:pg_lsn confirmed_flush_lsn:pg_lsn wal_status:text safe_wal_size:int8
  two_phase:bool
pg_roles: rolname rolsuper:bool rolinherit:bool rolcreaterole:bool rolcreatedb:bool rolcanlogin:bool
  rolreplication:bool rolconnlimit:int4 rolpassword:text rolvaliduntil:timestamptz rolbypassrls:bool rolconfig:_text
  oid:oid
pg_rules: schemaname tablename rulename definition:text
pg_seclabels: objoid:oid classoid:oid objsubid:int4 objtype:text objnamespace:oid objname:text provider:text
  label:text
pg_sequences: schemaname sequencename sequenceowner data_type:regtype start_value:int8 min_value:int8 max_value:int8
  increment_by:int8 cycle:bool cache_size:int8 last_value:int8
pg_settings: name:text setting:text unit:text category:text short_desc:text extra_desc:text context:text vartype:text
  source:text min_val:text max_val:text enumvals:_text boot_val:text reset_val:text sourcefile:text sourceline:int4
  pending_restart:bool
pg_shadow: usename usesysid:oid usecreatedb:bool usesuper:bool userepl:bool usebypassrls:bool passwd:text
  valuntil:timestamptz useconfig:_text
pg_stat_activity: datid:oid datname pid:int4 leader_pid:int4 usesysid:oid usename application_name:text
  client_addr:inet client_hostname:text client_port:int4 backend_start:timestamptz xact_start:timestamptz
  query_start:timestamptz state_change:timestamptz wait_event_type:text wait_event:text state:text backend_xid:xid
  backend_xmin:xid query_id:int8 query:text backend_type:text
pg_stat_*_indexes: relid:oid indexrelid:oid schemaname relname indexrelname idx_scan:int8 idx_tup_read:int8
  idx_tup_fetch:int8
pg_stat_*_tables: relid:oid schemaname relname seq_scan:int8 seq_tup_read:int8 idx_scan:int8 idx_tup_fetch:int8
  n_tup_ins:int8 n_tup_upd:int8 n_tup_del:int8 n_tup_hot_upd:int8 n_live_tup:int8 n_dead_tup:int8
  n_mod_since_analyze:int8 n_ins_since_vacuum:int8 last_vacuum:timestamptz last_autovacuum:timestamptz
  last_analyze:timestamptz last_autoanalyze:timestamptz vacuum_count:int8 autovacuum_count:int8 analyze_count:int8
  autoanalyze_count:int8
pg_stat_bgwriter: checkpoints_timed:int8 checkpoints_req:int8 checkpoint_write_time:float8 checkpoint_sync_time:float8
  buffers_checkpoint:int8 buffers_clean:int8 maxwritten_clean:int8 buffers_backend:int8 buffers_backend_fsync:int8
  buffers_alloc:int8 stats_reset:timestamptz
pg_stat_database: datid:oid datname numbackends:int4 xact_commit:int8 xact_rollback:int8 blks_read:int8 blks_hit:int8
  tup_returned:int8 tup_fetched:int8 tup_inserted:int8 tup_updated:int8 tup_deleted:int8 conflicts:int8
  temp_files:int8 temp_bytes:int8 deadlocks:int8 checksum_failures:int8 checksum_last_failure:timestamptz
  blk_read_time:float8 blk_write_time:float8 session_time:float8 active_time:float8 idle_in_transaction_time:float8
  sessions:int8 sessions_abandoned:int8 sessions_fatal:int8 sessions_killed:int8 stats_reset:timestamptz
pg_stat_gssapi: pid:int4 gss_authenticated:bool principal:text encrypted:bool
pg_stat_replication: pid:int4 usesysid:oid usename application_name:text client_addr:inet client_hostname:text
  client_port:int4 backend_start:timestamptz backend_xmin:xid state:text sent_lsn:pg_lsn write_lsn:pg_lsn
  flush_lsn:pg_lsn replay_lsn:pg_lsn write_lag:interval flush_lag:interval replay_lag:interval sync_priority:int4
  sync_state:text reply_time:timestamptz
pg_stat_ssl: pid:int4 ssl:bool version:text cipher:text bits:int4 client_dn:text client_serial:numeric issuer_dn:text
pg_stat_subscription: subid:oid subname pid:int4 relid:oid received_lsn:pg_lsn last_msg_send_time:timestamptz
  last_msg_receipt_time:timestamptz latest_end_lsn:pg_lsn latest_end_time:timestamptz
pg_stat_user_functions: funcid:oid schemaname funcname calls:int8 total_time:float8 self_time:float8
pg_statio_*_indexes: relid:oid indexrelid:oid schemaname relname indexrelname idx_blks_read:int8 idx_blks_hit:int8
pg_statio_*_sequences: relid:oid schemaname relname blks_read:int8 blks_hit:int8
pg_statio_*_tables: relid:oid schemaname relname heap_blks_read:int8 heap_blks_hit:int8 idx_blks_read:int8
  idx_blks_hit:int8 toast_blks_read:int8 toast_blks_hit:int8 tidx_blks_read:int8 tidx_blks_hit:int8
pg_stats: schemaname tablename attname inherited:bool null_frac:float4 avg_width:int4 n_distinct:float4
  most_common_vals:_text most_common_freqs:_float4 histogram_bounds:_text correlation:float4 most_common_elems:_text
  most_common_elem_freqs:_float4 elem_count_histogram:_float4
pg_tables: schemaname tablename tableowner tablespace hasindexes:bool hasrules:bool hastriggers:bool rowsecurity:bool
pg_user: usename usesysid:oid usecreatedb:bool usesuper:bool userepl:bool usebypassrls:bool passwd:text
  valuntil:timestamptz useconfig:_text
pg_user_mappings: umid:oid srvid:oid srvname umuser:oid usename umoptions:_text
pg_views: schemaname viewname viewowner definition:text
pg_file_settings: sourcefile:text sourceline:int4 seqno:int4 name:text setting:text applied:bool error:text
pg_hba_file_rules: line_number:int4 type:text database:_text user_name:_text address:text netmask:text
  auth_method:text options:_text error:text
pg_ident_file_mappings: line_number:int4 map_name:text sys_name:text pg_username:text error:text
pg_replication_origin=6000: roident:oid roname:text
pg_replication_origin_status: local_id:oid external_id:text remote_lsn:pg_lsn local_lsn:pg_lsn
pg_stat_archiver: archived_count:int8 last_archived_wal:text last_archived_time:timestamptz failed_count:int8
  last_failed_wal:text last_failed_time:timestamptz stats_reset:timestamptz
pg_stat_progress_analyze: pid:int4 datid:oid datname relid:oid phase:text sample_blks_total:int8
  sample_blks_scanned:int8 ext_stats_total:int8 ext_stats_computed:int8 child_tables_total:int8 child_tables_done:int8
  current_child_table_relid:oid
pg_stat_progress_basebackup: pid:int4 phase:text backup_total:int8 backup_streamed:int8 tablespaces_total:int8
  tablespaces_streamed:int8
pg_stat_progress_cluster: pid:int4 datid:oid datname relid:oid command:text phase:text cluster_index_relid:oid
  heap_tuples_scanned:int8 heap_tuples_written:int8 heap_blks_total:int8 heap_blks_scanned:int8
  index_rebuild_count:int8
pg_stat_progress_vacuum: pid:int4 datid:oid datname relid:oid phase:text heap_blks_total:int8 heap_blks_scanned:int8
  heap_blks_vacuumed:int8 index_vacuum_count:int8 max_dead_tuples:int8 num_dead_tuples:int8
pg_stat_replication_slots: slot_name:text spill_txns:int8 spill_count:int8 spill_bytes:int8 stream_txns:int8
  stream_count:int8 stream_bytes:int8 total_txns:int8 total_bytes:int8 stats_reset:timestamptz
pg_stat_subscription_stats: subid:oid subname apply_error_count:int8 sync_error_count:int8 stats_reset:timestamptz
pg_stat_wal_receiver: pid:int4 status:text receive_start_lsn:pg_lsn receive_start_tli:int4 written_lsn:pg_lsn
  flushed_lsn:pg_lsn received_tli:int4 last_msg_send_time:timestamptz last_msg_receipt_time:timestamptz
  latest_end_lsn:pg_lsn latest_end_time:timestamptz slot_name:text sender_host:text sender_port:int4 conninfo:text
pg_statistic_ext_data=3429: stxoid:oid stxdinherit:bool stxdndistinct:text stxddependencies:text stxdmcv:text
  stxdexpr:text
pg_stats_ext: schemaname tablename statistics_schemaname statistics_name statistics_owner attnames:_name exprs:_text
  kinds:_char inherited:bool n_distinct:text dependencies:text most_common_vals:_text most_common_val_nulls:_bool
  most_common_freqs:_float8 most_common_base_freqs:_float8
pg_stats_ext_exprs: schemaname tablename statistics_schemaname statistics_name statistics_owner expr:text
  inherited:bool null_frac:float4 avg_width:int4 n_distinct:float4 most_common_vals:_text most_common_freqs:_float4
  histogram_bounds:_text correlation:float4 most_common_elems:_text most_common_elem_freqs:_float4
  elem_count_histogram:_float4
pg_config: name:text setting:text
pg_stat_database_conflicts: datid:oid datname confl_tablespace:int8 confl_lock:int8 confl_snapshot:int8
  confl_bufferpin:int8 confl_deadlock:int8
pg_stat_progress_copy: pid:int4 datid:oid datname relid:oid command:text type:text bytes_processed:int8
  bytes_total:int8 tuples_processed:int8 tuples_excluded:int8
pg_stat_progress_create_index: pid:int4 datid:oid datname relid:oid index_relid:oid command:text phase:text
  lockers_total:int8 lockers_done:int8 current_locker_pid:int8 blocks_total:int8 blocks_done:int8 tuples_total:int8
  tuples_done:int8 partitions_total:int8 partitions_done:int8
pg_stat_recovery_prefetch: stats_reset:timestamptz prefetch:int8 hit:int8 skip_init:int8 skip_new:int8 skip_fpw:int8
  skip_rep:int8 wal_distance:int4 block_distance:int4 io_depth:int4
pg_stat_slru: name:text blks_zeroed:int8 blks_hit:int8 blks_read:int8 blks_written:int8 blks_exists:int8 flushes:int8
  truncates:int8 stats_reset:timestamptz
pg_stat_wal: wal_records:int8 wal_fpi:int8 wal_bytes:numeric wal_buffers_full:int8 wal_write:int8 wal_sync:int8
  wal_write_time:float8 wal_sync_time:float8 stats_reset:timestamptz
pg_stat_xact_*_tables: relid:oid schemaname relname seq_scan:int8 seq_tup_read:int8 idx_scan:int8 idx_tup_fetch:int8
  n_tup_ins:int8 n_tup_upd:int8 n_tup_del:int8 n_tup_hot_upd:int8
pg_stat_xact_user_functions: funcid:oid schemaname funcname calls:int8 total_time:float8 self_time:float8
`;
