tables:
  neighbours:
    entries:
      - {match: {target_ip: 10.1.0.1}, action: answer, params: {mac: "02:00:00:00:00:0b"}}
