// Importing this defines the commands, settings and dictionary tables of attached sources.
import './alter.ts';
import './commands.ts';
import './dictionary.ts';
import './follow.ts';
