# Costs are relative, and all but one ratio are assumed: a light function comes to about 300 and a heavy one to about
# 3,000, like the cycles behind the catalogue's packet rates.
#
# The ratio is from Chowdhury et al., "A Disaggregated Packet Processing Architecture for Network Function
# Virtualization", Table I: three header checks take 0.44% of a chain's cycles and its HTTP classifiers 47.8%. We take
# those to be two, as merging halves them, so one classifier costs 163 header checks.
blocks:
  parse:  # finds where each header begins
    {type: parse, reads: [vlan, proto, fragment, ip_options, length], configured: false, cost: 40}
  check_header:  # drops a packet whose IP header is malformed or has a wrong checksum
    {type: check_header, uses: parse, reads: ip_header, drops: true, configured: false, cost: 10}
  flow_key:  # extracts and hashes the five-tuple, and passes on where the headers begin
    {type: flow_key, uses: parse, reads: five_tuple, configured: false, cost: 50}
  classify_http:  # finds the request line, if the packet has one
    {type: classify_http, uses: parse, reads: [proto, length, payload], configured: false, cost: 1630}

  swap_macs: {type: swap_macs, reads: [eth_src, eth_dst], writes: [eth_src, eth_dst], configured: false, cost: 10}
  decrement_ttl: {type: decrement_ttl, uses: parse, reads: ttl, writes: ttl, drops: true, configured: false, cost: 10}
  mark_dscp: {type: mark_dscp, uses: parse, writes: dscp, cost: 10}
  route: {type: route, uses: parse, reads: [eth_dst, dst], writes: [eth_src, eth_dst], drops: true, cost: 60}

  filter:  # rules alone, with no memory of flows
    {type: filter, uses: flow_key, reads: five_tuple, drops: true, cost: 120}
  track_and_filter:  # rules, and the flows that they allowed; an ICMP error is judged by the header that it quotes
    type: track_and_filter
    uses: flow_key
    reads: [five_tuple, fragment, tcp_flags, l4_other, payload]
    state: connections
    drops: true
    cost: 200
  translate_source: &translate  # an ICMP query has its identifier translated, and an error the header that it quotes
    type: translate_source
    direction: forward
    uses: flow_key
    reads: [five_tuple, fragment, tcp_flags, l4_other, payload]
    writes: [src, src_port, l4_other, payload]
    state: bindings
    drops: true
    cost: 200
  restore_destination:
    {<<: *translate, type: restore_destination, direction: reverse, writes: [dst, dst_port, l4_other, payload]}
  choose_backend: &balance  # an ICMP error has the header that it quotes changed too
    type: choose_backend
    direction: forward
    uses: flow_key
    reads: [five_tuple, fragment, l4_other, payload]
    writes: [dst, payload]
    state: backends
    drops: true
    cost: 200
  restore_source: {<<: *balance, type: restore_source, direction: reverse, writes: [src, payload]}
  police: {type: police, uses: parse, reads: length, state: buckets, drops: true, cost: 260}

  count_flows: {type: count_flows, uses: flow_key, reads: length, state: flow_counters, cost: 200}
  count_synapses: {type: count_synapses, uses: flow_key, reads: length, state: synapses, cost: 250}
  count_urls: {type: count_urls, uses: classify_http, reads: payload, state: url_counters, cost: 400}
  detect_elephants:
    {type: detect_elephants, uses: flow_key, reads: length, state: flow_sizes, alerts: true, gives_label: true, cost: 200}
  detect_syn_flood:
    type: detect_syn_flood
    uses: parse
    reads: [five_tuple, fragment, tcp_flags, tcp_seq]
    state: handshakes
    drops: true
    alerts: true
    gives_label: true
    cost: 250
  inspect:  # matches patterns across the segments of a stream
    type: inspect
    uses: flow_key
    reads: [five_tuple, length, tcp_flags, tcp_seq, payload]
    state: streams
    alerts: true
    gives_label: true
    cost: 2900
  validate_url:  # sequence numbers tell whether the sender of an injection is who it claims to be
    type: validate_url
    uses: classify_http
    reads: [five_tuple, fragment, length, tcp_flags, tcp_seq, l4_other, payload]
    state: senders
    drops: true
    alerts: true
    cost: 1320

  encapsulate: &tunnel
    {type: encapsulate, direction: forward, uses: parse, reads: packet, reshapes: true, state: tunnels, drops: true, cost: 2950}
  decapsulate: {<<: *tunnel, type: decapsulate, direction: reverse}

functions:
  firewall: {blocks: [parse, check_header, flow_key, track_and_filter]}
  nat: {blocks: [parse, check_header, flow_key, translate_source, restore_destination]}
  load_balancer: {blocks: [parse, check_header, flow_key, choose_backend, restore_source]}
  monitor: {blocks: [parse, check_header, flow_key, count_flows]}
  synapses: {blocks: [parse, check_header, flow_key, count_synapses]}
  elephant_detector: {blocks: [parse, check_header, flow_key, detect_elephants], labels: elephant}
  ids: {blocks: [parse, check_header, flow_key, inspect], labels: suspect}
  sqli_detector: {blocks: [parse, check_header, classify_http, validate_url]}
  syn_flood_detector: {blocks: [parse, check_header, detect_syn_flood], labels: suspect}
  url_counter: {blocks: [parse, check_header, classify_http, count_urls]}
  router: {blocks: [parse, check_header, decrement_ttl, route]}
  rate_limiter: {blocks: [parse, police]}
  vpn: {blocks: [parse, check_header, encapsulate, decapsulate]}
