about: The transitions of a TCP connection and the timeouts of flows, which a stateful core holds as a part.

constants:
  timeout_shift: 6

enums:
  timer: [tcp_open, tcp_transitory, icmp, other]

layouts:
  move:
    about: What a segment does to one state
    fields: {state: [3, The next], stray: [1, The segment is no part of the connection]}

registers:
  moves:
    kind: table
    access: w
    entries: 10
    bits: 32
    about: Entry 2 × segment + 1 for the responder's, and + 0 for the opener's. A `move` for each state, 0 lowest
  states:
    kind: setting
    about: What the states mean
    fields:
      open: [8, "A bit for each state that has the `tcp_open` timer"]
      none: [3, The state whose transitions open a flow]
  timeouts:
    kind: setting
    about: How long a flow lives with no packet, in microseconds shifted right by `timeout_shift`
    fields: {tcp_open: 28, tcp_transitory: 28, icmp: 28, other: 28}
