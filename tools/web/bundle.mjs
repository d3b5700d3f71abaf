// Makes a page into one HTML document, and writes that as a C array.
//
// Usage: bundle.mjs MODULES NAME PAGE.html ENTRY.ts OUTPUT.c DEPFILE
//
// MODULES is the folder that holds node_modules. In PAGE.html, @SCRIPT@ becomes ENTRY with all that
// it imports, @STYLE@ the style sheets among those, and @SCRIPT_HASH@ the script's source
// expression for a Content-Security-Policy.
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { argv } from "node:process";

const [modules, name, template, entry, output, depfile] = argv.slice(2);
const esbuild = createRequire(resolve(modules, "package.json"))("esbuild");

const built = esbuild.buildSync({
  entryPoints: [entry],
  nodePaths: [resolve(modules, "node_modules")],
  outfile: "page.js",
  bundle: true,
  minify: true,
  target: "es2022",
  metafile: true,
  write: false,
});
const part = (ending) => built.outputFiles.find((file) => file.path.endsWith(ending))?.text ?? "";
const parts = {
  SCRIPT: part(".js"),
  STYLE: part(".css"),
  SCRIPT_HASH: `'sha256-${createHash("sha256").update(part(".js")).digest("base64")}'`,
};
const page = readFileSync(template, "utf8").replace(/@(\w+)@/g, (all, key) => parts[key] ?? all);

const bytes = [...Buffer.from(page), 0].map((byte) => (byte < 128 ? byte : `(char)${byte}`));
const lines = bytes.join(",").replace(/(.{90,}?,)/g, "$1\n");
writeFileSync(output, `const char gv_${name}_page[] = {\n${lines}};\n`);
const inputs = Object.keys(built.metafile.inputs).map((path) => path.replaceAll(" ", "\\ "));
writeFileSync(depfile, `${output}: ${inputs.join(" ")}\n`);
