import { searchPath } from '../schema/names.ts';
import { name, text } from '../types/text.ts';
import { fn } from './function.ts';

const stable = { volatility: 'stable' } as const;

fn('version', [], text, (env) => `PostgreSQL ${env.settings.text('server_version')}, 64-bit`, stable);
fn('current_database', [], name, (env) => env.catalog.get(env.database, 'database').name, stable);
fn('current_user', [], name, (env) => env.catalog.get(env.user, 'role').name, stable);
fn('session_user', [], name, (env) => env.settings.text('session_authorization'), { ...stable, needsSession: true });
fn('current_schema', [], name, (env) => searchPath(env)[0]?.name ?? null, stable);
fn('pg_client_encoding', [], name, (env) => env.settings.text('client_encoding'), { ...stable, needsSession: true });
