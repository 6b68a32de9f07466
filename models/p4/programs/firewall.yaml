tables:
  rules:
    entries:
      - {match: {protocol: 6, dst_port: 23}, action: deny, priority: 2}
      - {match: {src: 10.1.0.0/16}, action: allow, priority: 1}
      - {match: {dst: 10.1.0.0/16, protocol: 17, dst_port: 32768..65535}, action: allow, priority: 1}
