// Importing a family defines its types.
import './boolean.ts';
import './datetime.ts';
import './float.ts';
import './integer.ts';
import './numeric.ts';
import './pseudo.ts';
import './record.ts';
import './text.ts';
import './reg.ts';
import './system.ts';
