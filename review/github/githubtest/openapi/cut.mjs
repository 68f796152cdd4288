// Cuts GitHub's OpenAPI description down to the operations that smctl calls.
// `make openapi` runs it: node cut.mjs api.github.com.json > api.json
import { readFileSync } from "node:fs";

const repo = "/repos/{owner}/{repo}";
const used = {
  "/app": ["get"],
  "/app/installations/{installation_id}/access_tokens": ["post"],
  "/user": ["get"],
  [repo]: ["get"],
  [`${repo}/activity`]: ["get"],
  [`${repo}/collaborators/{username}/permission`]: ["get"],
  [`${repo}/installation`]: ["get"],
  [`${repo}/issues/comments/{comment_id}`]: ["patch"],
  [`${repo}/issues/{issue_number}`]: ["get"],
  [`${repo}/issues/{issue_number}/comments`]: ["get", "post"],
  [`${repo}/pulls`]: ["get", "post"],
  [`${repo}/pulls/{pull_number}`]: ["get", "patch"],
  [`${repo}/pulls/{pull_number}/commits`]: ["get"],
  [`${repo}/pulls/{pull_number}/merge`]: ["put"],
  [`${repo}/pulls/{pull_number}/requested_reviewers`]: ["post"],
  [`${repo}/pulls/{pull_number}/reviews`]: ["get"],
};

const whole = JSON.parse(readFileSync(process.argv[2], "utf8"));
const { title, version, license } = whole.info;
const cut = { openapi: whole.openapi, info: { title, version, license }, paths: {}, components: {} };
const prose = /^(description|summary|title|examples?|externalDocs|tags|x-.*)$/;

// copy drops prose and brings along each component that is referred to.
function copy(node, keysAreNames) {
  if (Array.isArray(node)) return node.map((item) => copy(item));
  if (node === null || typeof node !== "object") return node;
  if (node.$ref) {
    const [, , section, name] = node.$ref.split("/");
    const kept = (cut.components[section] ??= {});
    if (!(name in kept)) {
      kept[name] = {};
      kept[name] = copy(whole.components[section][name]);
    }
  }
  return Object.fromEntries(
    Object.entries(node)
      .filter(([key]) => keysAreNames || !prose.test(key))
      .map(([key, value]) => [key, copy(value, !keysAreNames && key === "properties")]),
  );
}

for (const [path, methods] of Object.entries(used)) {
  cut.paths[path] = Object.fromEntries(methods.map((method) => [method, copy(whole.paths[path][method])]));
}
console.log(JSON.stringify(cut));
