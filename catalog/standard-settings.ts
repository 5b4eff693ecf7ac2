// The PostgreSQL settings that belong to no single feature.
import { encodingNamed, findEncoding } from './encodings.ts';
import { defineSetting, type SettingDefinition } from './settings.ts';

const MAX_INT = 2 ** 31 - 1;

function fixed(name: string, initial: string, description: string, more: Partial<SettingDefinition> = {}): void {
  defineSetting({ name, initial, description, kind: 'string', readOnly: true, planNeutral: true, ...more });
}

fixed('server_version', '15.0 (Skerry)', 'The PostgreSQL version that Skerry answers as.', { reported: true });
fixed('server_version_num', '150000', 'The same version as an integer.');
fixed('server_encoding', 'UTF8', 'The encoding of stored text.', { reported: true });
fixed('integer_datetimes', 'on', 'Whether times are integers.', { reported: true });
fixed('is_superuser', 'off', 'Whether the current role is a superuser.', { reported: true });
fixed('session_authorization', '', 'The role that logged in.', { reported: true });
fixed('role', 'none', 'The role that SET ROLE chose.');
fixed('port', '0', 'The port that clients connect to.', { kind: 'integer' });
fixed('ssl', 'off', 'Whether clients may use TLS.', { kind: 'bool' });
fixed('max_connections', '0', 'How many clients this node serves at once.', { kind: 'integer' });
fixed('authentication_timeout', '0', 'How long a client may take to log in.', { kind: 'integer', unit: 'ms' });
fixed('lc_collate', 'C', 'The collation of text.');
fixed('lc_ctype', 'C', 'The locale that classifies characters.');
fixed('max_identifier_length', '63', 'The longest identifier, in bytes.');

defineSetting({
  name: 'application_name',
  initial: '',
  description: 'The name that the client gives itself.',
  kind: 'string',
  reported: true,
  planNeutral: true,
});
defineSetting({
  name: 'client_encoding',
  initial: 'UTF8',
  description: 'The encoding that the client uses.',
  kind: 'string',
  reported: true,
  planNeutral: true,
  canonical: (text) => (findEncoding(encodingNamed(text)) ? encodingNamed(text) : undefined),
});
defineSetting({
  name: 'standard_conforming_strings',
  initial: 'on',
  description: 'Whether a backslash in a plain string is literal.',
  kind: 'bool',
  reported: true,
});
defineSetting({
  name: 'client_min_messages',
  initial: 'notice',
  description: 'The least severe message that is sent to the client.',
  kind: 'enum',
  choices: ['debug5', 'debug4', 'debug3', 'debug2', 'debug1', 'log', 'notice', 'warning', 'error'],
  planNeutral: true,
});
defineSetting({
  name: 'search_path',
  initial: '"$user", public',
  description: 'The schemas in which unqualified names are looked up.',
  kind: 'string',
});
defineSetting({
  name: 'statement_timeout',
  initial: '0',
  description: 'How long a statement may run; 0 is no limit.',
  kind: 'integer',
  unit: 'ms',
  range: [0, MAX_INT],
  planNeutral: true,
});
defineSetting({
  name: 'idle_session_timeout',
  initial: '0',
  description: 'How long a session may stay idle outside a transaction; 0 is no limit.',
  kind: 'integer',
  unit: 'ms',
  range: [0, MAX_INT],
  planNeutral: true,
});
defineSetting({
  name: 'check_function_bodies',
  initial: 'on',
  description: "Whether CREATE FUNCTION checks the routine's body.",
  kind: 'bool',
  planNeutral: true,
});
defineSetting({
  name: 'work_mem',
  initial: '65536',
  description: 'The memory that one sort or hash table may use.',
  kind: 'integer',
  unit: 'kB',
  range: [64, MAX_INT],
});
