about: The rate limiter. docs/internals/fpga-cores.md describes it.
core: true

constants:
  tokens_per_byte: 8000

layouts:
  bucket:
    about: A token is a thousandth of a bit
    fields: {rate: [34, "Tokens a microsecond, which is kbit/s"], size: [53, Tokens]}

registers:
  buckets:
    kind: command
    about: Sets up a slot from the next packet on. Its buckets keep their tokens
    fields:
      slot: 8
      forward: [87, A `bucket`]
      reverse: 87
      shared: [1, Both directions use `forward`]
  refill:
    kind: command
    about: The slot's next packets find their buckets full, whatever their time
    fields: {slot: 8}
