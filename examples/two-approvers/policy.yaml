# Every payment needs two of the team's approvers, neither of whom started the session.
governance: {reviewers: shop}
teams:
  shop: {scopes: [bank:write], approvers: [lead, controller, developer]}
users:
  developer: {teams: [shop]}
  lead: {teams: [shop]}
  controller: {teams: [shop]}
agents:
  assistant: {trust: 90, scopes: [bank:write]}

tools:
  bank.pay: {scope: bank:write, access: write, risk: high, record: [amount], approvals: 2}

tests:
  one approver is not enough:
    session: {user: developer, team: shop, agent: assistant}
    steps:
      - {call: bank.pay, arguments: {amount: 900}, expect: ESCALATE_HUMAN, reason: several_approvers}
      - {approve: lead}
      - {call: bank.pay, arguments: {amount: 900}, expect: ESCALATE_HUMAN}
      - {approvers: [lead, developer]}
      - {call: bank.pay, arguments: {amount: 900}, expect: ESCALATE_HUMAN}
      - {approvers: [lead, controller]}
      - {call: bank.pay, arguments: {amount: 900}, expect: ALLOW}
