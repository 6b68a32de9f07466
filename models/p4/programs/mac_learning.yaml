tables:
  sources:
    entries:
      - {match: {src: "02:00:00:00:00:0a", ingress_port: 1}, action: NoAction}
      - {match: {src: "02:00:00:00:00:0b", ingress_port: 2}, action: NoAction}
