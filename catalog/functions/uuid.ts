import { randomUUID } from 'node:crypto';
import { uuid } from '../types/uuid.ts';
import { defineComparisons, fn, VOLATILE } from './function.ts';

defineComparisons(uuid);
fn('gen_random_uuid', [], uuid, () => randomUUID(), VOLATILE);
