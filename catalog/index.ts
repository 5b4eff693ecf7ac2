// Importing this defines everything that is built in.
import './compatibility-settings.ts';
import './standard-settings.ts';
import './types/index.ts';
import './functions/index.ts';
