tables:
  destinations:
    entries:
      - {match: {dst: "02:00:00:00:00:0a"}, action: forward, params: {port: 1}}
      - {match: {dst: "02:00:00:00:00:0b"}, action: forward, params: {port: 2}}
      - {match: {dst: "02:00:00:00:00:0d"}, action: drop}
groups:
  1: [1, 2, 3]
