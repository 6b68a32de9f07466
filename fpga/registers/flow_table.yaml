about: The table of flows that a stateful core holds as a part. docs/internals/fpga-cores.md describes it.

constants:
  ways: 8
  time_bits: 48
  timeout_bits: 34
  mark_bits: 16

enums:
  action: [get, put, delete, bar, tend]
  errand: [find, count, clear, tend]

layouts:
  entry:
    about: One flow. A narrower key or value is in the low bits
    fields:
      key: 104
      slot: 8
      value: 64
      version: [32, Rises with each change]
      note: [17, The host's own. It is zero in a flow that a packet opened]
      barred: [1, Tentative settings deny the flow]

registers:
  seed: {kind: setting, bits: 160, about: The secret of the hash. Change it only while the table is empty}
  mark: {kind: setting, bits: 16, about: Stamped on each entry that is opened or changed}
  since:
    kind: setting
    about: Narrows `find` to the entries that have changed
    fields: {mark: [16, "This one, or a later one up to `mark`, which is at most 32,767 after it"], enabled: 1}
  share:
    kind: command
    about: Sets how many of a slot's entries no other slot can take
    fields: {slot: 8, entries: 24}
  order:
    kind: command
    about: One operation on one key. The entry that it met is then in `met`
    layout: entry
    fields:
      action: [3, "An `action`. `put` yields to a version that is as high, and `bar` writes only `barred`"]
      lifetime: [34, "Microseconds until the entry that `put` writes expires"]
  walk:
    kind: command
    about: Visits entries for about a thousand cycles at most. `find` stops at a live one, which is then in `met`
    fields:
      errand: [2, "An `errand`. `tend` frees expired entries and applies the shares, for every slot"]
      slot: 8
      first: [22, The entry to begin at]
  outcome:
    kind: status
    about: Of the last order or walk
    fields:
      next: [22, "Where the walk would go on. At the table's end, its depth"]
      found: [1, "`met` holds a live entry"]
      full: [1, "`put` found no room"]
  tally: {kind: status, bits: 12, about: The live entries that the last `count` passed}
  met:
    kind: status
    about: The entry that the last order or `find` met, as it was before
    layout: entry
    fields: {expires: 48}
