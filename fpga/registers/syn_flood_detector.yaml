about: The SYN-flood detector. docs/internals/fpga-cores.md describes it.
core: true

layouts:
  policy:
    about: A slot's settings
    fields:
      half_open: [15, SYNs are suspect from this count]
      ceiling: [15, And are dropped from this one]
      retry_ceiling: [15, Or from this one if they were dropped a while ago]
      window: [32, Microseconds]
      tenancy: [16, "A new one ends the slot's window and its proofs. Never 0"]

events:
  flood:
    about: A destination's first suspect SYN in a window
    fields:
      tenancy: 16
      stamp: [32, Names the window]
      address: 32
      open: [20, Unfinished handshakes]
      shared: [1, The destination found no room for a count of its own]

registers:
  parts: {kind: setting, bits: 4, about: "Each table is cut into 2 to this power parts, one for each slot from 0"}
  limits:
    kind: command
    about: Sets up a slot
    layout: policy
    fields: {slot: 8}
  stamps: {kind: table, access: r, entries: 256, bits: 32, about: "By slot, its latest window's"}
  totals:
    kind: table
    entries: 256
    about: By slot. A write clears them
    fields:
      syns: 48
      completed: 48
      suspect: 48
      missed: [48, Floods that found the queue of events full]
