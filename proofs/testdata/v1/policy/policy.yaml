# The policy under which ../ledger.hex was written. Never change either.
governance: {reviewers: shop}
teams:
  shop: {scopes: [store], approvers: [owner]}
  bank: {}
users:
  clerk: {teams: [shop]}
  owner: {teams: [shop]}
agents:
  till: {trust: 90, scopes: [store]}
resources:
  shelf:front/**: {team: shop}
  shelf:back: {team: shop, restricted: true}
  shelf:safe: {team: bank, restricted: true}
tools:
  store.count: {scope: store, access: read, risk: low, resources: ["shelf:{shelf}"]}
  store.price: {scope: store, risk: high, resources: ["shelf:{shelf}"], record: [price]}
recipes:
  stocktake:
    team: shop
    steps:
      - {tool: store.count, resources: ["shelf:front/**"], approval: auto, calls: 3}
      - {tool: store.count, resources: ["shelf:back"], calls: 2}
