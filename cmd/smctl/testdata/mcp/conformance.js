// Runs the conformance suite. It imports fs.globSync, which came with Node 22
// and which its server scenarios never call, so older releases get a stand-in.
import fs from "node:fs";
import { register } from "node:module";

const source = (text) => "data:text/javascript," + encodeURIComponent(text);

if (!fs.globSync) {
  const widened = source(`export * from "node:fs"; export const globSync = undefined;`);
  register(source(`export const resolve = (name, context, next) =>
    next(name === "fs" && context.parentURL.includes("/conformance/dist/") ? ${JSON.stringify(widened)} : name, context);`));
}
await import("./node_modules/@modelcontextprotocol/conformance/dist/index.js");
