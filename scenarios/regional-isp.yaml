# A made-up regional ISP. Subscribers in seven towns reach the Internet through carrier-grade NAT and leave by
# either of two exits. Downstream is ten times upstream. Prices are illustrative.
name: regional-isp
description: Carrier NAT for seven towns, with two exits and a protected hospital service
currency: EUR
horizon: 36 months

topology:
  sites:
    - {name: Lyon, latitude: 45.76, longitude: 4.84}
    - {name: Marseille, latitude: 43.30, longitude: 5.37}
    - {name: Grenoble, latitude: 45.19, longitude: 5.72}
    - {name: Valence, latitude: 44.93, longitude: 4.89}
    - {name: Saint-Etienne, latitude: 45.44, longitude: 4.39}
    - {name: Chambery, latitude: 45.56, longitude: 5.92}
    - {name: Gap, latitude: 44.56, longitude: 6.08}
    - {name: Avignon, latitude: 43.95, longitude: 4.81}
    - {name: Nimes, latitude: 43.84, longitude: 4.36}
  latency_per_km: 6.5us        # ducts are longer than the straight line
  link_capacity: 100Gbps
  link_availability: 99.95%
  link_monthly_cost: 6         # for each Gbit/s reserved
  links:
    - {between: [Lyon, Valence], capacity: 200Gbps}
    - {between: [Valence, Avignon], capacity: 200Gbps}
    - {between: [Avignon, Marseille], capacity: 200Gbps}
    - {between: [Lyon, Saint-Etienne]}
    - {between: [Saint-Etienne, Valence]}
    - {between: [Lyon, Chambery]}
    - {between: [Chambery, Grenoble]}
    - {between: [Grenoble, Valence]}
    - {between: [Grenoble, Gap], capacity: 40Gbps}
    - {between: [Gap, Marseille], capacity: 40Gbps, monthly_cost: 15}    # leased
    - {between: [Avignon, Nimes]}
    - {between: [Nimes, Marseille], capacity: 40Gbps}

devices:
  - name: server
    kind: server
    sites: [Lyon, Marseille]
    count: 4
    owned: 1
    cost: 9000
    monthly_cost: 110
    capacity: {cores: 32}
    throughput: 100Gbps
    availability: 99.9%
  - name: edge-server
    kind: server
    sites: [Grenoble, Valence, Avignon]
    count: 2
    cost: 4000
    monthly_cost: 60
    capacity: {cores: 12}
    throughput: 50Gbps
    availability: 99.9%
  - name: smartnic
    kind: fpga
    sites: [Lyon, Marseille]
    cost: 6500
    monthly_cost: 25
    capacity: {luts: 440000}
    throughput: 200Gbps
    availability: 99.95%

functions:
  cgnat:
    description: Carrier-grade NAT, licensed by the instance
    server: {latency: 15us, throughput: 40Gbps, packet_rate: 12Mpps, max_flows: 4000000, needs: {cores: 4}, cost: 1500}
    fpga: {latency: 2us, throughput: 100Gbps, max_flows: 8000000, needs: {luts: 180000}, cost: 5000}

demands:                       # one chain for each row; the rate is upstream
  name: home
  file: regional-isp-subscribers.csv
  functions: [cgnat]
  reverse_ratio: 10
  max_latency: 3ms
  traffic: {packet_size: imix}

chains:
  - name: hospital
    from: Grenoble
    to: [Lyon, Marseille]
    functions: [firewall, ids, vpn]
    rate: 500Mbps
    max_latency: 4ms
    min_availability: 99.99%
    match: {src: 172.16.1.0/24, dst: 172.17.0.0/16}    # its packets; only the service needs to know
  - name: business
    from: Valence
    to: [Lyon, Marseille]
    functions: [rate_limiter, firewall, syn_flood_detector]
    rate: 1Gbps
    reverse_rate: 4Gbps
    max_latency: 1ms
    traffic: {arrivals: bursty, burst: 16}
    match: {src: 172.16.2.0/24, dst: 172.17.0.0/16}
