tables:
  classes:
    entries:
      - {match: {src: 10.1.0.0/16, protocol: 17}, action: mark, params: {dscp: 46}}
      - {match: {src: 10.1.0.0/16}, action: mark, params: {dscp: 10}}
