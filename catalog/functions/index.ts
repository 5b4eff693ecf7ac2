// Importing a family defines its functions, operators and casts.
import './aggregates.ts';
import './arrays.ts';
import './forms.ts';
import './boolean.ts';
import './datetime.ts';
import './float.ts';
import './integer.ts';
import './like.ts';
import './numeric.ts';
import './series.ts';
import './session-info.ts';
import './text.ts';
import './system-types.ts';
