import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
    // Source that tests import must see CommonJS packages as Node shows them.
    deps: { interopDefault: false },
  },
});
