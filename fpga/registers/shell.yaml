about: >
  The shell's own registers, at address 0. Those of the core in region r are at word (r + 1) × `window_words`.

constants:
  window_words: 65536
  max_regions: 8
  max_hops: 6
  path_ways: 4
  no_answer: 3735928559

layouts:
  hop:
    about: One step of a path
    fields: {slot: 8, region: 3}

registers:
  width: {kind: constant, bits: 32, about: Bits of the data path}
  regions: {kind: constant, bits: 32, about: How many regions there are}
  chains: {kind: constant, bits: 32, about: Slots that each region has counters for}
  paths_depth: {kind: constant, bits: 32, about: Entries of the path table}
  scratch: {kind: setting, bits: 32, about: For the host. It is zero after a full reconfiguration}
  now: {kind: status, bits: 48, about: The clock that stamps packets and ages flows}
  event:
    kind: table
    access: r
    about: Reading takes the oldest event off the queue
    fields:
      valid: [1, 0 if the queue was empty]
      region: 31
      data: [256, As the core gave it]
