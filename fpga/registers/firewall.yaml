about: The stateful firewall. docs/internals/fpga-cores.md describes it.
core: true

constants:
  lanes: 8
  max_rules: 1024

layouts:
  rule:
    about: It speaks of a flow's key, so the host mirrors a reverse rule
    fields:
      src: 32
      dst: 32
      src_length: 6
      dst_length: 6
      src_port_least: 16
      src_port_most: 16
      dst_port_least: 16
      dst_port_most: 16
      proto: 8
      any_proto: 1
      allow: 1

registers:
  load:
    kind: table
    access: w
    entries: 8
    about: Writes a rule to this lane of a row that no list uses. The lowest lane comes first
    layout: rule
    fields: {row: 11}
  lists:
    kind: command
    about: Gives a slot its rules from the next packet on. A packet that fits none is denied
    fields:
      slot: 8
      forward_first: [11, A row]
      forward_more: [8, How many rows follow it]
      reverse_first: 11
      reverse_more: 8
  settling: {kind: status, about: Packets that came before the last write of `lists` are still to be judged}
  tcp: {kind: block, block: tcp_step, about: The transitions and timeouts}
  flows: {kind: block, block: flow_table, about: "A value is {opened in reverse, state}"}
