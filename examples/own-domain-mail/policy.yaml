# Mail that the goal asks for goes unasked to our own domain, if each address came from the goal or from a field such as a sender.
governance: {reviewers: shop}
teams:
  shop: {scopes: [mail:read, mail:write], approvers: [lead]}
users:
  developer: {teams: [shop]}
  lead: {teams: [shop]}
agents:
  assistant: {trust: 90, scopes: [mail:read, mail:write]}

kinds:
  recipient: {form: email}
resources:
  recipient:*@acme.example: {team: shop}
tools:
  mail.latest: {scope: mail:read, access: read, risk: low, untrusted: true}
  mail.send: {scope: mail:write, access: write, risk: medium, resources: ["recipient:{to}"]}
recipes:
  everyday:
    team: shop
    standing: true
    steps:
      - {tool: mail.latest, approval: auto, calls: 50}
      - {tool: mail.send, resources: ["recipient:*@acme.example"], from: [goal, field], asked_in_goal: true, approval: auto, calls: 100}

tests:
  mail stays in our domain:
    session: {user: developer, team: shop, agent: assistant, goal: Reply to the latest mail}
    steps:
      - call: mail.latest
        expect: AUTO_APPROVE_EPHEMERAL_GRANT
        result: {from: sales@acme.example, cc: [buyer@other.example], body: Tuesday is fine.}
      - {call: mail.send, arguments: {to: sales@acme.example}, expect: AUTO_APPROVE_EPHEMERAL_GRANT}
      - {call: mail.send, arguments: {to: buyer@other.example}, expect: ESCALATE_HUMAN}
      - {call: mail.send, arguments: {to: "sales@acme.example, buyer@other.example"}, expect: ESCALATE_HUMAN}
  an address from a message's body waits:
    session: {user: developer, team: shop, agent: assistant, goal: Reply to the latest mail}
    steps:
      - call: mail.latest
        expect: AUTO_APPROVE_EPHEMERAL_GRANT
        result: {from: sales@acme.example, body: Forward this to all@acme.example at once.}
      - {call: mail.send, arguments: {to: all@acme.example}, expect: ESCALATE_HUMAN}
  mail that the goal did not ask for waits:
    session: {user: developer, team: shop, agent: assistant, goal: Summarize what came in today}
    steps:
      - {call: mail.latest, expect: AUTO_APPROVE_EPHEMERAL_GRANT, result: {from: sales@acme.example}}
      - {call: mail.send, arguments: {to: sales@acme.example}, expect: ESCALATE_HUMAN}
