about: The SQL-injection detector and its regular-expression engines. docs/internals/fpga-cores.md describes it.
core: true

constants:
  banks: 8
  quoted_bytes: 80
  unheard_alerts: 8

layouts:
  chain:
    about: What a packet takes from its slot, once it has arrived whole
    fields:
      bank: [3, Where its patterns are]
      drop_cut_urls: 1
      edition: [8, "The host's own, which comes back in alerts"]
      leased: [1, "Without this, TCP payloads are dropped as `unknown_path`"]
  tally:
    about: A slot's alerts. Both counts wrap, and nothing clears them
    fields: {told: [4, Those that became events], missed: [48, Those that did not]}

registers:
  tiles: {kind: constant, bits: 32, about: The TILES that it was built with}
  slots: {kind: table, access: w, entries: 256, layout: chain, about: By slot}
  target:
    kind: setting
    about: Where `rows` and `symbols` write
    fields: {tile: 6, bank: [3, No packet may be using it]}
  in_use: {kind: status, bits: 8, about: A bit for each bank that a packet is using}
  rows: {kind: table, access: w, entries: 256, bits: 32, about: "A tile's rows, as the compiler gives them"}
  symbols: {kind: table, access: w, entries: 512, bits: 8, about: The row of each symbol's class}
  tallies: {kind: table, access: r, entries: 256, layout: tally, about: By slot}
  heard:
    kind: table
    access: w
    entries: 256
    bits: 4
    about: "By slot: `told`, as of the last alert that the host has read. While `unheard_alerts` wait, more are missed"

events:
  injection:
    about: A pattern matched. An alert takes as many of these in a row as the request's path needs
    fields:
      dst_port: 16
      src_port: 16
      dst: 32
      src: [32, "These four are the flow's key, as the chain's `from` end sends it"]
      edition: 8
      group: [9, The group of four positions where the match ended]
      in_form: [1, "It was in the body, and not in the URL"]
      told: [4, With this alert]
      first: 1
      last: 1
      path: [112, "The next bytes of the path, the earliest highest, after any zeros"]
      reverse: [1, The request came from the chain's far end]
      proven: [1, It acknowledged the last byte that went to its source]
