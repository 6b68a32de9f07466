tables:
  routes:
    entries:
      - match: {dst: 10.1.0.0/16}
        action: forward
        params: {port: 1, src: "02:00:00:00:00:0b", dst: "02:00:00:00:00:0a"}
      - match: {dst: 198.51.100.0/24}
        action: forward
        params: {port: 2, src: "02:00:00:00:00:0c", dst: "02:00:00:00:00:0e"}
      - {match: {dst: 198.51.100.128/25}, action: drop}
