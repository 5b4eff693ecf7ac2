// The zone abbreviations that PostgreSQL reads by default.

/** Minutes east of UTC, then the abbreviations that mean it. */
const STANDARD = `
  -600 HST TAHT, -570 MART, -540 AKST GAMT, -480 PST, -420 MST, -360 CST GALT, -300 ACT COT EST PET,
  -240 BOT AMT AST, -210 NFT NST, -180 BRA BRT GFT PMST UYT WGT, -120 FNT, -60 EGT AZOT,
  0 GMT UCT UT UTC Z ZULU WET, 60 WAT CET MET MEZ, 120 SAST IST EET, 180 EAT FET, 210 IRT, 240 MUT RET SCT, 270 AFT,
  300 PKT TJT UZT MVT TFT, 345 NPT, 360 ALMT BDT BTT XJT, 390 MMT, 420 ICT WAST CXT,
  480 BNT BORT CCT HKT MYT PHT AWST, 525 ACWST, 540 JAYT JST KST PWT, 570 ACST CAST,
  600 DDUT AEST LIGT CHUT MPT PGT TRUT YAPT, 630 LHST, 660 PONT VUT, 720 NZT FJT GILT MHT NZST TVT WAKT WFT,
  765 CHAST, 780 TOT`;

const DAYLIGHT = `
  -480 AKDT, -420 PDT, -360 MDT, -300 CDT, -240 EDT, -180 CLST PYST ADT, -150 NDT, -120 BRST PMDT UYST WGST,
  -60 FNST, 0 EGST AZOST, 60 BST WETDST, 120 BDST CEST CETDST MEST MESZ METDST, 180 IDT EEST EETDST, 240 MSD,
  300 MUST, 360 KGST PKST UZST YEKST, 420 ALMST, 480 WADT, 540 ULAST AWSST WDT, 600 KDT, 630 ACSST ACDT CADT SADT,
  660 AESST AEDT, 780 FJST NZDT, 825 CHADT`;

/** These have changed their meaning over time, and so follow a zone. */
const FOLLOWING = `
  America/Argentina/Buenos_Aires ART ARST, America/Asuncion PYT, America/Caracas VET, America/Guyana GYT,
  America/Santiago CLT, Antarctica/Davis DAVT, Antarctica/Mawson MAWT, Asia/Anadyr ANAST ANAT, Asia/Ashgabat TMT,
  Asia/Baku AZST AZT, Asia/Bishkek KGT, Asia/Colombo LKT, Asia/Irkutsk IRKST IRKT, Asia/Kamchatka PETST PETT,
  Asia/Krasnoyarsk KRAST KRAT, Asia/Magadan MAGST MAGT, Asia/Novosibirsk NOVST NOVT, Asia/Omsk OMSST OMST,
  Asia/Singapore SGT, Asia/Tbilisi GEST GET, Asia/Ulaanbaatar ULAT, Asia/Vladivostok VLAST VLAT,
  Asia/Yakutsk YAKST YAKT, Asia/Yekaterinburg YEKT, Asia/Yerevan AMST, Atlantic/Stanley FKST FKT,
  Australia/Lord_Howe LHDT, Europe/Moscow MSK, Europe/Volgograd VOLT, Indian/Chagos IOT, Pacific/Easter EASST EAST,
  Pacific/Fakaofo TKT, Pacific/Kiritimati LINT, Pacific/Kosrae KOST, Pacific/Niue NUT, Pacific/Rarotonga CKT`;

export type Abbreviation = { readonly offset: number; readonly daylight: boolean } | { readonly zone: string };

function entries(table: string, meaning: (key: string) => Abbreviation): [string, Abbreviation][] {
  return table.split(',').flatMap((group) => {
    const [key = '', ...names] = group.trim().split(' ');
    return names.map((name): [string, Abbreviation] => [name, meaning(key)]);
  });
}

export const ABBREVIATIONS: ReadonlyMap<string, Abbreviation> = new Map([
  ...entries(STANDARD, (minutes) => ({ offset: Number(minutes) * 60, daylight: false })),
  ...entries(DAYLIGHT, (minutes) => ({ offset: Number(minutes) * 60, daylight: true })),
  ...entries(FOLLOWING, (zone) => ({ zone })),
]);
