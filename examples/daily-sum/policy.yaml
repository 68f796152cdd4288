# Each user's agents may issue 2,000 in credits in any 24 hours, however many sessions they start.
governance: {reviewers: shop}
teams:
  shop: {scopes: [crm:write], approvers: [lead]}
users:
  developer: {teams: [shop]}
  lead: {teams: [shop]}
agents:
  assistant: {trust: 90, scopes: [crm:write]}

tools:
  crm.issue_credit: {scope: crm:write, access: write, risk: medium}
recipes:
  everyday:
    team: shop
    standing: true
    steps:
      - {tool: crm.issue_credit, approval: auto, calls: 100}
limits:
  daily-credit: {tools: [crm.issue_credit], per: user, window: 24h, sum: amount, max: 2000, then: deny}

tests:
  a new session refills nothing:
    session: {user: developer, team: shop, agent: assistant}
    steps:
      - {call: crm.issue_credit, arguments: {amount: 1500}, expect: AUTO_APPROVE_EPHEMERAL_GRANT}
      - {session: {user: developer, team: shop, agent: assistant}}
      - {call: crm.issue_credit, arguments: {amount: 500.01}, expect: DENY, reason: limit_reached}
      - {call: crm.issue_credit, arguments: {amount: -100}, expect: DENY, reason: invalid_amount}
      - {call: crm.issue_credit, arguments: {amount: 500}, expect: AUTO_APPROVE_EPHEMERAL_GRANT}
      - {session: {user: lead, team: shop, agent: assistant}}
      - {call: crm.issue_credit, arguments: {amount: 2000}, expect: AUTO_APPROVE_EPHEMERAL_GRANT}
      - {wait: 24h}
      - {session: {user: developer, team: shop, agent: assistant}}
      - {call: crm.issue_credit, arguments: {amount: 2000}, expect: AUTO_APPROVE_EPHEMERAL_GRANT}
