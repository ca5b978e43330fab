import { execFileSync } from "node:child_process";
import { appendFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { tempFolder } from "./basics.js";
import { onCleanup } from "./cleanup.js";

/** A file system that can really be filled. Mounting it takes root, or running under `unshare -rm`. */
export function smallDisk(megabytes) {
  const folder = tempFolder();
  execFileSync("mount", ["-t", "tmpfs", "-o", `size=${megabytes}m`, "tmpfs", folder]);
  onCleanup(() => execFileSync("umount", ["--lazy", folder]));
  const ballast = join(folder, "ballast");
  return {
    folder,
    fill() {
      const block = Buffer.alloc(1 << 20);
      try {
        for (let written = 0; written <= megabytes; written++) appendFileSync(ballast, block);
      } catch (error) {
        if (error.code !== "ENOSPC") throw error;
      }
    },
    makeRoom: () => rmSync(ballast),
  };
}
