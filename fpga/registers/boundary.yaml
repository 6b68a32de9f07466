about: What the shell and every core agree on.

layouts:
  user:
    about: tuser, which counts on a packet's first beat
    fields:
      time: [48, "Microseconds, stamped on arrival"]
      length: [14, Bytes of the frame]
      slot: [8, "The chain, as this core numbers it"]
      reverse: [1, The packet travels from the chain's far end]
      label: [4, A core may set it]
      drop: [5, "0, or why a core drops the packet"]
      shell: [10, The shell's own. A core carries it unchanged]

enums:
  # At most 32.
  drop:
    - none
    - bad_nsh
    - unknown_path
    - too_long
    - queue_full
    - region_down
    - not_ip
    - two_tags
    - truncated
    - malformed
    - bad_checksum
    - fragment
    - unreadable
    - bad_tcp_flags
    - not_ipv4
    - unsupported_protocol
    - denied
    - unrelated_error
    - table_full
    - no_binding
    - no_ports
    - parking_full
    - proxy_timeout
    - syn_flood
    - over_rate
    - sql_injection
    - cut_url

constants:
  min_frame: 14
  max_frame: 9216
  event_bits: 256
