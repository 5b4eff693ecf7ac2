// Importing this defines the commands, settings and dictionary tables of attached sources, and each kind of source.
import './alter.ts';
import './commands.ts';
import './dictionary.ts';
import './sqlite/follow.ts';
import './sqlite/wrapper.ts';
import './postgres/wrapper.ts';
