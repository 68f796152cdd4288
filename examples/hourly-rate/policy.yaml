# An agent may search three times an hour, for all its users together. Past that, a person approves each call.
governance: {reviewers: shop}
teams:
  shop: {scopes: [crm:read], approvers: [lead]}
users:
  developer: {teams: [shop]}
  lead: {teams: [shop]}
agents:
  assistant: {trust: 90, scopes: [crm:read]}

tools:
  crm.search: {scope: crm:read, access: read, risk: low}
recipes:
  everyday:
    team: shop
    standing: true
    steps:
      - {tool: crm.search, approval: auto, calls: 100}
limits:
  hourly-calls: {tools: ["crm.*"], per: agent, window: 1h, max: 3, then: ask}

tests:
  the fourth call in an hour waits:
    session: {user: lead, team: shop, agent: assistant}
    steps:
      - {call: crm.search, expect: AUTO_APPROVE_EPHEMERAL_GRANT}
      - {call: crm.search, expect: ALLOW}
      - {session: {user: developer, team: shop, agent: assistant}}
      - {call: crm.search, expect: AUTO_APPROVE_EPHEMERAL_GRANT}
      - {call: crm.search, expect: ESCALATE_HUMAN, reason: limit_reached}
      - {approve: lead}
      - {call: crm.search, expect: ALLOW}
      - {call: crm.search, expect: ESCALATE_HUMAN, reason: limit_reached}
      - {wait: 1h}
      - {call: crm.search, expect: AUTO_APPROVE_EPHEMERAL_GRANT}
