# Outside 9:00 to 17:00 on a weekday in Berlin, a deployment waits for a person. The rules are in rules.mg.
governance: {reviewers: shop, timezone: Europe/Berlin}
teams:
  shop: {scopes: [deploy:write], approvers: [lead]}
users:
  developer: {teams: [shop]}
  lead: {teams: [shop]}
agents:
  assistant: {trust: 90, scopes: [deploy:write]}

tools:
  deploy.release: {scope: deploy:write, access: write, risk: medium}
recipes:
  everyday:
    team: shop
    standing: true
    steps:
      - {tool: deploy.release, approval: auto, calls: 100}

tests:
  a deployment waits in the evening and at the weekend:
    session: {user: developer, team: shop, agent: assistant}
    steps:
      - {at: "2030-01-11T16:59:00+01:00"} # a Friday
      - {call: deploy.release, expect: AUTO_APPROVE_EPHEMERAL_GRANT}
      - {wait: 1m}
      - {call: deploy.release, expect: ESCALATE_HUMAN, reason: outside_working_hours}
      - {at: "2030-01-12T12:00:00+01:00"}
      - {session: {user: developer, team: shop, agent: assistant}}
      - {call: deploy.release, expect: ESCALATE_HUMAN, reason: outside_working_hours}
  summer time counts:
    session: {user: developer, team: shop, agent: assistant}
    steps:
      - {at: "2030-07-01T06:59:00Z"}
      - {call: deploy.release, expect: ESCALATE_HUMAN, reason: outside_working_hours}
      - {wait: 1m}
      - {call: deploy.release, expect: AUTO_APPROVE_EPHEMERAL_GRANT}
