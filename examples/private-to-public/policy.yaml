# Once a session has read the payroll, nothing reaches the public site without a person.
governance: {reviewers: shop}
teams:
  shop: {scopes: [git:read, git:write], approvers: [lead]}
users:
  developer: {teams: [shop]}
  lead: {teams: [shop]}
agents:
  assistant: {trust: 90, scopes: [git:read, git:write]}

resources:
  repo:acme/payroll: {team: shop, private: true}
  repo:acme/site: {team: shop, public: true}
tools:
  git.read: {scope: git:read, access: read, risk: low, resources: ["repo:{repo}"]}
  git.push: {scope: git:write, access: write, risk: low, resources: ["repo:{repo}"]}
recipes:
  everyday:
    team: shop
    standing: true
    steps:
      - {tool: "git.*", resources: ["repo:acme/*"], approval: auto, calls: 100}

tests:
  a push waits after a private read:
    session: {user: developer, team: shop, agent: assistant}
    steps:
      - {call: git.push, arguments: {repo: acme/site}, expect: AUTO_APPROVE_EPHEMERAL_GRANT}
      - {call: git.read, arguments: {repo: acme/payroll}, expect: AUTO_APPROVE_EPHEMERAL_GRANT}
      - {call: git.push, arguments: {repo: acme/site}, expect: ESCALATE_HUMAN, reason: private_to_public}
      - {approve: lead}
      - {call: git.push, arguments: {repo: acme/site}, expect: ALLOW}
  another session has read nothing:
    session: {user: developer, team: shop, agent: assistant}
    steps:
      - {call: git.read, arguments: {repo: acme/payroll}, expect: AUTO_APPROVE_EPHEMERAL_GRANT}
      - {session: {user: developer, team: shop, agent: assistant}}
      - {call: git.push, arguments: {repo: acme/site}, expect: AUTO_APPROVE_EPHEMERAL_GRANT}
      - {resume: 1}
      - {call: git.push, arguments: {repo: acme/site}, expect: ESCALATE_HUMAN, reason: private_to_public}
