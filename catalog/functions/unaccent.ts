// The unaccent extension. Its rules are Unicode's decompositions, and the Latin-ASCII transliteration of Unicode's CLDR.
import { regdictionary } from '../types/reg.ts';
import { text } from '../types/text.ts';
import { fn, inExtension, STABLE } from './function.ts';

/** Each word is a character and then what replaces it. */
const SPELLED = new Map(
  `¡! ©(C) «<< \u00ad- ®(R) ±+/- »>> ¼1/4 ½1/2 ¾3/4 ¿? ÆAE ÐD ×* ØO ÞTH ßss æae ðd ÷/ øo þth ĐD đd ĦH ħh ıi ĸq ĿL
  ŀl ŁL łl ŉ'n ŊN ŋn ŒOE œoe ŦT ŧt ƀb ƁB ƂB ƃb ƇC ƈc ƉD ƊD ƋD ƌd ƐE ƑF ƒf ƓG ƕhv ƖI ƗI ƘK ƙk ƚl ƝN ƞn ƢOI ƣoi ƤP
  ƥp ƫt ƬT ƭt ƮT ƲV ƳY ƴy ƵZ ƶz ǤG ǥg ȡd ȤZ ȥz ȴl ȵn ȶt ȷj ȸdb ȹqp ȺA ȻC ȼc ȽL ȾT ȿs ɀz ɃB ɄU ɆE ɇe ɈJ ɉj ɌR ɍr
  ɎY ɏy ɓb ɕc ɖd ɗd ɛe ɟj ɠg ɡg ɢG ɦh ɧh ɨi ɪI ɫl ɬl ɭl ɱm ɲn ɳn ɴN ɶOE ɼr ɽr ɾr ʀR ʂs ʈt ʉu ʋv ʏY ʐz ʑz ʙB ʛG
  ʜH ʝj ʟL ʠq ʣdz ʥdz ʦts ʪls ʫlz ʹ' ʺ" ʻ' ʼ' ʽ' ˂< ˃> ˄^ ˆ^ ˈ' ˋ\` ː: ˖+ ˗- ˜~ ᴀA ᴁAE ᴃB ᴄC ᴅD ᴆD ᴇE ᴊJ ᴋK ᴌL
  ᴍM ᴏO ᴘP ᴛT ᴜU ᴠV ᴡW ᴢZ ᵫue ᵬb ᵭd ᵮf ᵯm ᵰn ᵱp ᵲr ᵳr ᵴs ᵵt ᵶz ᵺth ᵻI ᵽp ᵾU ᶀb ᶁd ᶂf ᶃg ᶄk ᶅl ᶆm ᶇn ᶈp ᶉr ᶊs ᶌv
  ᶍx ᶎz ᶏa ᶑd ᶒe ᶓe ᶖi ᶙu ẚa ẜs ẝs ẞSS ỺLL ỻll ỼV ỽv ỾY ỿy ‐- ‑- ‒- –- —- ―- ‖|| ‘' ’' ‚, ‛' “" ”" „,, ‟" ′' ″"
  ‹< ›> ⁄/ ⁅[ ⁆] ⁎* ₠CE ₢Cr ₣Fr. ₤L. ₧Pts ₹Rs ₺TL ℌx ℗(P) ℘P ℞Rx ⅐1/7 ⅑1/9 ⅒1/10 ⅓1/3 ⅔2/3 ⅕1/5 ⅖2/5 ⅗3/5 ⅘4/5
  ⅙1/6 ⅚5/6 ⅛1/8 ⅜3/8 ⅝5/8 ⅞7/8 ⅟1/ ↉0/3 −- ∕/ ∖\\ ∣| ∥|| ≪<< ≫>> ⦅(( ⦆)) ⱠL ⱡl ⱢL ⱣP ⱤR ⱥa ⱦt ⱧH ⱨh ⱩK ⱪk ⱫZ ⱬz
  ⱮM ⱱv ⱲW ⱳw ⱴv ⱸe ⱺo ⱾS ⱿZ 、, 。. 〇0 〈< 〉> 《<< 》>> 〔[ 〕] 〘[ 〙] 〚[ 〛] 〝" 〞" ㎧m/s ㎮rad/s ㏆C/kg ㏗pH ㏞V/m ㏟A/m ꜰF
  ꜱS ꜲAA ꜳaa ꜴAO ꜵao ꜶAU ꜷau ꜸAV ꜹav ꜺAV ꜻav ꜼAY ꜽay ꝀK ꝁk ꝂK ꝃk ꝄK ꝅk ꝆL ꝇl ꝈL ꝉl ꝊO ꝋo ꝌO ꝍo ꝎOO ꝏoo ꝐP ꝑp ꝒP
  ꝓp ꝔP ꝕp ꝖQ ꝗq ꝘQ ꝙq ꝞV ꝟv ꝠVY ꝡvy ꝤTH ꝥth ꝦTH ꝧth ꝱd ꝲl ꝳm ꝴn ꝵr ꝶR ꝷt ꝹD ꝺd ꝻF ꝼf ꞆT ꞇt ꞐN ꞑn ꞒC ꞓc ꞠG ꞡg ꞢK
  ꞣk ꞤN ꞥn ꞦR ꞧr ꞨS ꞩs ꞪH ︑, ︒. ︱- ︲- ︹[ ︺] ︽<< ︾>> ︿< ﹀> ﹑, ﹘- ﹝[ ﹞] ｟(( ｠)) ｡. ､, ￩<- ￫->`
    .split(/\s+/)
    .map((word) => [word[0], word.slice(1)]),
);

const MARK = /[\u0300-\u0362\u20dd-\u20e0\u20e2-\u20e4]/;
const MARKED_LETTER = /^[a-zA-ZΑ-Ωα-ω]\p{M}+$/u;
/** Ligatures, and letters and signs in special forms. */
const COMPATIBLE =
  /[\u{132}-\u{133}\u{17f}\u{1c4}-\u{1cc}\u{1f1}-\u{1f3}\u{401}\u{451}\u{2024}-\u{2026}\u{203c}\u{2047}-\u{2049}\u{2100}-\u{2103}\u{2105}-\u{2106}\u{2109}-\u{210b}\u{210d}-\u{210e}\u{2110}-\u{2113}\u{2115}-\u{2116}\u{2119}-\u{211d}\u{2121}\u{2124}\u{2128}\u{212c}-\u{212d}\u{212f}-\u{2131}\u{2133}-\u{2134}\u{2139}\u{213b}\u{2145}-\u{2149}\u{2160}-\u{217f}\u{2474}-\u{24b5}\u{2a74}-\u{2a76}\u{3371}-\u{3377}\u{337a}\u{3380}-\u{3381}\u{3383}-\u{338b}\u{338e}-\u{3394}\u{3399}-\u{339a}\u{339c}-\u{339e}\u{33a9}-\u{33ad}\u{33b0}-\u{33b1}\u{33b3}-\u{33b5}\u{33b7}-\u{33bb}\u{33bd}-\u{33bf}\u{33c2}-\u{33c5}\u{33c7}-\u{33d6}\u{33d8}-\u{33dd}\u{fb00}-\u{fb06}\u{fe10}\u{fe13}-\u{fe16}\u{fe19}\u{fe30}\u{fe35}-\u{fe38}\u{fe47}-\u{fe48}\u{fe50}\u{fe52}\u{fe54}-\u{fe57}\u{fe59}-\u{fe5c}\u{fe5f}-\u{fe66}\u{fe68}-\u{fe6b}\u{ff01}-\u{ff5e}\u{1f100}-\u{1f10a}\u{1f110}-\u{1f129}]/u;

function plain(character: string): string {
  if (MARK.test(character)) return '';
  if (COMPATIBLE.test(character)) return character.normalize('NFKD').replace(/\p{M}/gu, '');
  const parts = character.normalize('NFD');
  return SPELLED.get(character) ?? (MARKED_LETTER.test(parts) ? parts.slice(0, 1) : character);
}

export const UNACCENT_DICTIONARY = 15_004;

const unaccent = (value: string) => value.replace(/\P{ASCII}/gu, plain);
const options = { ...inExtension('unaccent'), ...STABLE };

fn('unaccent', [text], text, unaccent, options);
fn(
  'unaccent',
  [regdictionary, text],
  text,
  (dictionary, value) => (dictionary === UNACCENT_DICTIONARY ? unaccent(value) : value),
  options,
);
