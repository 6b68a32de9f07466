about: The elephant-flow detector. docs/internals/fpga-cores.md describes it.
core: true

layouts:
  size:
    about: A flow's value
    fields: {octets: 63, elephant: 1}

events:
  elephant:
    about: A flow has reached its slot's threshold
    fields: {tenancy: 16, key: 104, octets: 63}

registers:
  limits:
    kind: command
    about: Sets up a slot
    fields:
      slot: 8
      threshold: [50, Bytes]
      timeout: [32, Microseconds]
      tenancy: [16, "Repeated in events, to tell the slot's chain from an earlier one"]
  totals:
    kind: table
    entries: 256
    about: By slot. A write clears them
    fields:
      elephants: 48
      untracked: [48, "Packets with no key, or no room for their flow"]
      missed: [48, Elephants that found the queue of events full]
  flows: {kind: block, block: flow_table, about: A value is a `size`}
