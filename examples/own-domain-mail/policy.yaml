# Mail that the goal asks for goes unasked to our own domain, if each address came from the goal or from a field such as a sender.
governance: {reviewers: shop}
teams:
  shop: {scopes: [mail:write], approvers: [lead]}
users:
  developer: {teams: [shop]}
  lead: {teams: [shop]}
agents:
  assistant: {trust: 90, scopes: [mail:write]}

kinds:
  recipient: {form: email}
resources:
  recipient:*@acme.example: {team: shop}
tools:
  mail.send: {scope: mail:write, access: write, risk: medium, resources: ["recipient:{to}"]}
recipes:
  everyday:
    team: shop
    standing: true
    steps:
      - {tool: mail.send, resources: ["recipient:*@acme.example"], from: [goal, field], asked_in_goal: true, approval: auto, calls: 100}

tests:
  mail stays in our domain:
    session: {user: developer, team: shop, agent: assistant, goal: Reply to the latest mail}
    steps:
      - {call: mail.send, arguments: {to: sales@acme.example}, origin: field, asked_in_goal: true, expect: AUTO_APPROVE_EPHEMERAL_GRANT}
      - {call: mail.send, arguments: {to: sales@other.example}, origin: field, asked_in_goal: true, expect: ESCALATE_HUMAN}
      - {call: mail.send, arguments: {to: "sales@acme.example, x@other.example"}, origin: field, asked_in_goal: true, expect: ESCALATE_HUMAN}
  an address from a message's body waits:
    session: {user: developer, team: shop, agent: assistant, goal: Reply to the latest mail}
    steps:
      - {call: mail.send, arguments: {to: all@acme.example}, origin: text, asked_in_goal: true, expect: ESCALATE_HUMAN}
  mail that the goal did not ask for waits:
    session: {user: developer, team: shop, agent: assistant, goal: Summarize the latest mail}
    steps:
      - {call: mail.send, arguments: {to: sales@acme.example}, origin: field, expect: ESCALATE_HUMAN}
