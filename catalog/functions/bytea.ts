import { bytea } from '../types/bytea.ts';
import { defineComparisons } from './function.ts';

defineComparisons(bytea);
