import { readdirSync, readFileSync } from "node:fs";
import { extname } from "node:path";
import { packageFile, require } from "../common/package.js";

interface Asset {
  type: string;
  bytes: Buffer;
}

const TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".svg": "image/svg+xml",
};
/** The page's own script picks the view by these paths. */
const VIEWS = /^\/(|totals|rejects|unmapped|meter\/\d+)$/;

let assets: Map<string, Asset> | undefined;

/** A request only ever selects from this fixed list; no part of its path reaches the file system. */
export function findAsset(path: string): Asset | undefined {
  assets ??= loadAssets();
  return assets.get(VIEWS.test(path) ? "/assets/index.html" : path);
}

function loadAssets(): Map<string, Asset> {
  const files: [path: string, file: string][] = [
    ["/assets/uplot.js", require.resolve("uplot/dist/uPlot.iife.min.js")],
    ["/assets/uplot.css", require.resolve("uplot/dist/uPlot.min.css")],
    ["/common/text.js", packageFile("dist/common/text.js")],
    ["/common/time.js", packageFile("dist/common/time.js")],
  ];
  for (const folder of ["src/web/static", "dist/web"]) {
    const names = readdirSync(packageFile(folder)).filter((name) => extname(name) in TYPES);
    for (const name of names) files.push([`/assets/${name}`, packageFile(`${folder}/${name}`)]);
  }
  return new Map(
    files.map(([path, file]) => [path, { type: TYPES[extname(path)] as string, bytes: readFileSync(file) }]),
  );
}
