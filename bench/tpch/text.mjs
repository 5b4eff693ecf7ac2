// The pseudo-text that TPC-H cuts its comments from, by the grammar in clause 4.2.2 of the specification.
import { seeded } from '../random.mjs';

const POOL_CHARACTERS = 1 << 22;

/** `word*3` is three times as likely as `word`. */
const weighted = (list) =>
  list.split(/,\s*/).flatMap((entry) => {
    const [word, weight = 1] = entry.split('*');
    return Array(Number(weight)).fill(word);
  });

const GRAMMAR = {
  SENTENCE: weighted('NP VP END*3, NP VP PP END*3, NP VP NP END*3, NP PP VP NP END, NP PP VP PP END'),
  NP: weighted('NOUN, ADJECTIVE NOUN*2, ADJECTIVE COMMA ADJECTIVE NOUN, ADVERB ADJECTIVE NOUN*5'),
  VP: weighted('VERB*30, AUXILIARY VERB, VERB ADVERB*40, AUXILIARY VERB ADVERB'),
  PP: ['PREPOSITION the NP'],
  COMMA: [','],
  END: weighted('.*50, ;, :, ?, !, --'),
  NOUN: weighted(`packages*40, requests*40, accounts*40, deposits*40, foxes*20, ideas*20, theodolites*20,
    pinto beans*20, instructions*20, dependencies*10, excuses*10, platelets*10, asymptotes*10, courts*5, dolphins*5,
    multipliers, sauternes, warthogs, frets, dinos, attainments, somas, Tiresias, patterns, forges, braids,
    hockey players, frays, warhorses, dugouts, notornis, epitaphs, pearls, tithes, waters, orbits, gifts, sheaves,
    depths, sentiments, decoys, realms, pains, grouches, escapades`),
  VERB: weighted(`sleep*20, wake*20, are*20, cajole*20, haggle*20, nag*10, use*10, boost*10, affix*5, detect*5,
    integrate*5, maintain, nod, was, lose, sublate, solve, thrash, promise, engage, hinder, print, x-ray, breach, eat,
    grow, impress, mold, poach, serve, run, dazzle, snooze, doze, unwind, kindle, play, hang, believe, doubt`),
  ADJECTIVE: weighted(`special*20, pending*20, unusual*20, express*20, regular*50, final*40, ironic*40, even*30,
    bold*20, silent*10, furious, sly, careful, blithe, quick, fluffy, slow, quiet, ruthless, thin, close, dogged,
    daring, brave, stealthy, permanent, enticing, idle, busy`),
  ADVERB: weighted(`furiously*50, slyly*50, carefully*50, blithely*40, quickly*30, fluffily*20, sometimes, always,
    never, slowly, quietly, ruthlessly, thinly, closely, doggedly, daringly, bravely, stealthily, permanently,
    enticingly, idly, busily, regularly, finally, ironically, evenly, boldly, silently`),
  PREPOSITION: weighted(`about*50, above*50, according to*50, across*50, after*50, against*40, along*40,
    alongside of*30, among*30, around*20, at*10, atop, before, behind, beneath, beside, besides, between, beyond, by,
    despite, during, except, for, from, in place of, inside, instead of, into, near, of, on, outside, over, past,
    since, through, throughout, to, toward, under, until, up, upon, without, with, within`),
  AUXILIARY: weighted(`do, may, might, shall, will, would, can, could, should, ought to, must, will have to,
    shall have to, could have to, should have to, must have to, need to, try to`),
};

let pool = '';

export function textPool() {
  if (pool) return pool;
  const { pick } = seeded(0);
  const expand = (symbol) => (GRAMMAR[symbol] ? pick(GRAMMAR[symbol]).split(' ').map(expand).join(' ') : symbol);
  while (pool.length < POOL_CHARACTERS) pool += `${expand('SENTENCE').replace(/ (?=\W)/g, '')} `;
  return pool;
}
