# A branch is merged only after the session has run the check on it. The rule, in rules.mg, does not see the check's result.
governance: {reviewers: shop}
teams:
  shop: {scopes: [ci:read, git:write], approvers: [lead]}
users:
  developer: {teams: [shop]}
  lead: {teams: [shop]}
agents:
  assistant: {trust: 90, scopes: [ci:read, git:write]}

resources:
  branch:*: {team: shop}
tools:
  ci.check: {scope: ci:read, access: read, risk: low, resources: ["branch:{branch}"]}
  git.merge: {scope: git:write, access: write, risk: medium, resources: ["branch:{branch}"]}
recipes:
  everyday:
    team: shop
    standing: true
    steps:
      - {tool: ci.check, resources: ["branch:*"], approval: auto, calls: 100}
      - {tool: git.merge, resources: ["branch:*"], approval: auto, calls: 100}

tests:
  only a checked branch is merged:
    session: {user: developer, team: shop, agent: assistant}
    steps:
      - {call: git.merge, arguments: {branch: fix}, expect: DENY, reason: unchecked}
      - {call: ci.check, arguments: {branch: fix}, expect: AUTO_APPROVE_EPHEMERAL_GRANT}
      - {call: git.merge, arguments: {branch: other}, expect: DENY, reason: unchecked}
      - {call: git.merge, arguments: {branch: fix}, expect: AUTO_APPROVE_EPHEMERAL_GRANT}
