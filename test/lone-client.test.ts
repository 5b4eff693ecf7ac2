import { expect, test } from 'vitest';
import { LoneClient } from '../server/host/lone-client.ts';

function withOneClient() {
  const world = { now: 1, due: [] };
  const lone = new LoneClient(
    () => world.now,
    (run) => world.due.push(run),
  );
  for (let i = 0; i < 20; i++) lone.heardFrom('a');
  /** Answers, and gives how many turns the loop then made before the next message. */
  const answer = (thinkMs) => {
    lone.linger();
    const end = world.now + thinkMs;
    let turns = 0;
    for (; world.due.length > 0 && world.now < end; world.now += 0.01, turns++) world.due.shift()();
    world.now = end;
    lone.heardFrom('a');
    for (const run of world.due.splice(0)) run();
    expect(world.due).toEqual([]);
    return turns;
  };
  return { lone, answer };
}

test('a sync holds the thread only if it is small, the disk has been quick, and no one else is asking', () => {
  const { lone } = withOneClient();
  expect(lone.syncsHere(100)).toBe(false);
  lone.noteSync(0.2);
  expect([lone.syncsHere(100), lone.syncsHere(2 ** 20)]).toEqual([true, false]);
  lone.noteSync(30);
  lone.noteSync(0.2);
  expect(lone.syncsHere(100)).toBe(false);
  for (let i = 0; i < 20; i++) lone.noteSync(0.2);
  expect(lone.syncsHere(100)).toBe(true);
  lone.heardFrom('b');
  lone.heardFrom('a');
  expect(lone.syncsHere(100)).toBe(false);
});

test('the node stays awake for a quick client, and soon stops trying for a slow one', () => {
  const { answer } = withOneClient();
  const lingerings = (thinkMs) => Array.from({ length: 1000 }, () => answer(thinkMs)).filter(Boolean).length;
  expect(lingerings(0.05)).toBe(1000);
  expect(lingerings(5)).toBeLessThan(10);
});
