about: The NAT's core. docs/internals/fpga-cores.md describes it.
core: true

constants:
  cells: 128
  cell_bytes: 256
  alias_ways: 3

layouts:
  endpoint:
    fields: {port: 16, address: 32}
  ticket:
    about: Names a flow that waits for its binding
    fields:
      number: 7
      serial: [16, Tells a late answer from one to the flow that has the number now]
  flow:
    about: The value of an entry in `flows`
    layout: endpoint
    fields:
      state: [3, TCP's]
      waits: [1, "The flow has no binding yet, and `port` holds its ticket's number"]
  alias:
    fields:
      key: [104, A flow's key once it is translated]
      slot: 8

events:
  miss:
    about: A forward packet has opened a flow, and is parked until the `answer`
    layout: ticket
    fields: {key: 104}

registers:
  patience: {kind: setting, bits: 32, default: 134217728, about: Cycles until a flow with no answer loses its packets}
  answer:
    kind: command
    about: Binds a waiting flow and frees its packets. It is ignored while `busy`
    layout: ticket
    fields:
      port: 16
      address: 32
      drop: [5, "0, or why the flow's packets are dropped"]
  answering:
    kind: status
    fields:
      busy: [1, The last answer has yet to reach its flow]
      taken: [1, Its ticket was still open]
  room: {kind: status, bits: 8, about: Cells of parking that are free}
  seed: {kind: setting, bits: 160, about: The secret of the aliases' hash. Change it only while there is no alias}
  locate:
    kind: command
    about: Hashes an alias, for `rows`
    layout: alias
  rows:
    kind: status
    about: Where that alias may lie, in each way
    fields: {first: 21, second: 21, third: 21}
  place:
    kind: command
    about: Writes one place in the table that leads from a reply to its flow
    layout: alias
    fields:
      port: [16, Of the inside endpoint]
      address: 32
      used: 1
      way: 2
      row: 21
  flows: {kind: block, block: flow_table}
  steps: {kind: block, block: tcp_step}
