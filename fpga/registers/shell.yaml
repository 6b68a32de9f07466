about: >
  The shell's own registers, at address 0. Those of the core in region r are at word (r + 1) × `window_words`.
  In a mask, bit r stands for region r.

constants:
  window_words: 16384
  max_regions: 8
  max_hops: 6
  path_ways: 4
  # Bit i of a key's bucket in way w is the parity of the key and seed w, turned left by i. These seeds give nearly
  # full rank over any run of a key's bits: with most others, consecutive path ids crowd into part of the table.
  path_seed_0: 0x0a27d198
  path_seed_1: 0x5abc2c6c
  path_seed_2: 0x357d6f2e
  path_seed_3: 0x94d8cd47
  event_depth: 128
  no_answer: 0xdeadbeef

layouts:
  hop:
    about: One step of a route
    fields:
      slot: 8
      region: 3
      valid: [1, 0 once the route has ended]
  entry:
    about: An entry of the path table
    fields:
      key: [32, "The SPI above the SI, as on the wire"]
      route: [72, "Hops, the first one lowest"]
      reverse: [1, The packets come from the chain's far end]
      held: [1, Its packets go to the waiting room while that is `diverting`. Probes do not]
      valid: 1
  packet:
    about: Inside the shell, what travels beside a packet
    fields:
      tag: [10, Names the packet until it leaves or is dropped]
      time: 48
      length: 14
      reverse: 1
      probe: [1, "It waits in each region's queue, and no core sees it"]
      route: [72, The hops that are still to come]
  header:
    about: Inside the shell, what is kept of a packet's NSH
    fields:
      macs: 96
      flags: [8, "The O bit, the unassigned bit and the TTL"]
      key: 32
      has_tlv: 1
      tlv: 32
      length: [14, Of the tenant's frame]
  dropped:
    about: Inside the shell, what is left of a dropped packet
    fields: {tag: 10, reason: 5, slot: 8, region: 3}

registers:
  width: {kind: constant, bits: 32, about: Bits of the data path}
  regions: {kind: constant, bits: 32, about: How many regions there are}
  chains: {kind: constant, bits: 32, about: Slots that each region has counters for}
  paths: {kind: constant, bits: 32, about: Entries of the path table}
  scratch: {kind: setting, bits: 32, about: For the host. It is zero after a full reconfiguration}
  now: {kind: status, bits: 48, about: "The clock that stamps packets and ages flows, in microseconds"}
  control:
    kind: setting
    about: What the shell is to do
    fields:
      running: [8, "Mask. Any other region is isolated, and held in reset"]
      open: [8, Mask. Packets for any other region are dropped as `region_down`]
      bank: [1, The copy of the path table that packets use]
      epoch: [1, Arriving packets are counted under it. See `settled`]
      lossless: [1, "Hold the input back, rather than drop as `queue_full`"]
      holding: [1, The waiting room lets no packet go]
  state:
    kind: status
    about: What it is doing
    fields:
      empty: [8, Mask. The region and its queues hold no packet]
      isolated: [8, "Mask. It stays so until it is `running` and `empty`"]
      awake: [8, "Mask. The core has cleared its tables, and raised tready"]
      silent: [8, "Mask. An access timed out, and its answer is still owed"]
      ready: [1, The tables have been cleared since reset]
      settled: [1, No packet of the other `epoch` is left]
      events: [1, The event queue is not empty]
      diverting: [1, "It is `holding`, or some of the packets that it held have yet to come in again"]
  path:
    kind: command
    about: Write one entry of one copy of the path table
    layout: entry
    fields: {bucket: 16, way: 2, bank: 1}
  forget_paths: {kind: command, about: Empty both copies of the path table}
  received: {kind: status, bits: 48, about: Frames that arrived}
  sent: {kind: status, bits: 48, about: Frames that left}
  misframed:
    kind: status
    bits: 48
    about: Cycles in which a frame from the port or a core was found not to have its stated length, and was cut or padded
  room:
    kind: status
    about: The waiting room's packets, since `holding` was last set
    fields:
      queued: [32, Those that it took]
      lost: [32, Those that found it full]
  selected:
    kind: setting
    about: Whose counters `reasons`, `seen` and `drops` are
    fields: {slot: 8, region: 3}
  reasons: {kind: status, bits: 32, about: "Bit n is set if any slot of the region has had a drop for reason n"}
  seen:
    kind: table
    about: What the core was given for the slot. A write clears it
    fields: {packets: 48, bytes: 48}
  drops:
    kind: table
    entries: 32
    bits: 48
    about: >
      By reason. A write clears one. `bad_nsh`, `unknown_path` and `too_long` have no slot, and are under slot 0 of region 0
  event:
    kind: table
    access: r
    about: Reading takes the oldest event off the queue
    fields:
      data: [256, As the core gave it]
      region: 3
      valid: [1, 0 if the queue was empty]
