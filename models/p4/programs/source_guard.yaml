tables:
  bindings:
    entries:
      - {match: {ingress_port: 1, src: 10.1.0.5}, action: NoAction}
      - {match: {ingress_port: 2, src: 198.51.100.7}, action: NoAction}
