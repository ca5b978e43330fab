import { defineConfig } from "vitest/config";

const common = { setupFiles: ["test/support/setup.ts"], testTimeout: 60_000, hookTimeout: 30_000 };

export default defineConfig({
  root: new URL("..", import.meta.url).pathname,
  test: {
    // Most tests wait for processes, so even two cores gain from a few files at once.
    maxWorkers: 3,
    projects: [
      {
        extends: true,
        test: { ...common, name: "quick", include: ["test/**/*.test.ts"], exclude: ["test/system/**"] },
      },
      {
        extends: true,
        test: {
          ...common,
          name: "system",
          include: ["test/system/**/*.test.ts"],
          testTimeout: 300_000,
          fileParallelism: false,
        },
      },
    ],
  },
});
