// Importing a family defines its types.
import './boolean.ts';
import './bytea.ts';
import './datetime.ts';
import './float.ts';
import './integer.ts';
import './interval.ts';
import './json.ts';
import './jsonpath.ts';
import './numeric.ts';
import './pseudo.ts';
import './record.ts';
import './reg.ts';
import './system.ts';
import './text.ts';
import './uuid.ts';
