# Every figure is [value, source]. Sources that begin with "assumed" are our own estimates.
# Functions take their server figures from calibrated.yaml, their FPGA figures from synthesised.yaml, and their P4
# figures from p4/compiled.yaml. Those under `papers` are for scenarios that ask for them.
sources:
  hyper-line-rate: >-
    From a paper. Sun, Bi, Zheng and Hu, "HYPER: A Hybrid High-Performance Framework for Network Function
    Virtualization", VII-A: DPDK and FPGA functions reach the same throughput on 10 Gbit/s ports.
  hyper-dpdk-latency: >-
    Derived from two papers. "HYPER" (Sun et al.), VII-A, gives a DPDK function 5.4 times the latency of an
    FPGA's; that is applied to the 2 us of the FPGA NAT in Zhang et al., Table II.
  hyper-server: >-
    From a paper. "HYPER" (Sun et al.), VII: each server has 40 CPUs.
  confv-resources: >-
    From a paper. Zhang, Shao, Provelengios, Dumpala, Gao and Tessier, "Scalable Network Function
    Virtualization for Heterogeneous Middleboxes", Table I (Stratix V; the device's figure is less its control processor).
  confv-latency: >-
    From a paper. "Scalable Network Function Virtualization for Heterogeneous Middleboxes" (Zhang et al.), Table II.
  confv-line-rate: >-
    From a paper. "Scalable Network Function Virtualization for Heterogeneous Middleboxes" (Zhang et al.), VI:
    its circuits support speeds approaching 10 Gbit/s.
  openpath-light: >-
    Derived from a paper. Krishnan, Duttagupta and Buyya, "OpenPATH: Application aware high-performance
    software-defined switching framework", Figure 48: its lightest function takes 300 cycles. We assume 2.4 GHz.
  openpath-heavy: >-
    Derived from a paper. "OpenPATH" (Krishnan et al.), Figure 48: its heaviest function takes 3,000 cycles. We assume 2.4 GHz.
  openpath-heavy-latency: >-
    From a paper. "OpenPATH" (Krishnan et al.) reports about 100 us for a complex function.
  hypervdp-speed: >-
    From a paper. Zhang, Bi, Zhou and Wu, "HyperVDP: High-Performance Virtualization of the Programmable Data
    Plane", V-B: its DPDK target forwards 40 Gbit/s and 42.14 Mpps, in 6.28 us. Not an ASIC's figures.
  hypervdp-tables: >-
    From a paper. "HyperVDP" (Zhang et al.), V-A: a firewall uses 8 tables, and a hypervisor of 8 slots declares 197.
  assumed-core: Assumed. One instance runs to completion on one core.
  assumed-like-nat: Assumed equal to the NAT's, as no paper states it.
  assumed-like-ddos: Assumed equal to the SYN-flood detector's, which also counts packets by flow.
  assumed-tables: Assumed, between the 8 tables of HyperVDP's firewall and the 16 of its router.
  assumed-ports: Assumed. Two 100 Gbit/s ports on a server and one on an FPGA board, or four of 10 Gbit/s on the papers'.
  assumed-board: Assumed. Half of the LUTs and block RAM of an Alveo U250, in the shell's four regions.
  design: Derived from the design of nfweave's FPGA cores, with tables of 4,096 entries, and of its P4 programs.
  assumed-stock: Assumed. A stock to choose from, priced in servers, for scenarios that list no devices.

devices:
  server: &server
    capacity: [{cores: 40}, hyper-server]
    throughput: [200Gbps, assumed-ports]
    count: [16, assumed-stock]
    cost: [1, assumed-stock]
  fpga: &board
    capacity: [{luts: 864000, ram_kbits: 48384, regions: 4}, assumed-board]
    throughput: [100Gbps, assumed-ports]
    count: [4, assumed-stock]
    cost: [2, assumed-stock]
  p4: &switch
    count: [1, assumed-stock]
    cost: [3, assumed-stock]

functions:
  firewall:
    description: Stateful firewall
    fpga:
      <<: &flows {max_chains: [64, design], max_flows: [1536, design]}
      max_rules: [1024, design]
  nat:
    description: Network address and port translation
    fpga: *flows
  load_balancer:
    description: Consistent-hash load balancer
  monitor:
    description: Packet and byte counters for each flow
  synapses:
    description: Histograms of packet length and timing for each flow
  elephant_detector:
    description: Elephant-flow detector
    fpga: *flows
  ids:
    description: Intrusion detection by deep packet inspection
  sqli_detector:
    description: SQL-injection detector
    fpga:
      max_chains: [64, design]
      lacks: [[large_patterns], design]
  syn_flood_detector:
    description: SYN-flood detector
    fpga: {max_chains: [8, design]}
  url_counter:
    description: Counts HTTP requests by URL
  router:
    description: Longest-prefix router
  rate_limiter:
    description: Token-bucket rate limiter
    fpga: {max_chains: [64, design]}
  vpn:
    description: IPsec tunnel

papers:
  devices:
    server: *server
    fpga:
      <<: *board
      capacity: [{luts: 444806}, confv-resources]
      throughput: [40Gbps, assumed-ports]
    p4:
      <<: *switch
      capacity: [{tables: 197}, hypervdp-tables]
      throughput: [40Gbps, hypervdp-speed]
  functions:
    firewall:
      server: &light
        latency: [10.8us, hyper-dpdk-latency]
        throughput: [10Gbps, hyper-line-rate]
        packet_rate: [8Mpps, openpath-light]
        needs: [{cores: 1}, assumed-core]
      fpga:
        latency: [2us, assumed-like-nat]
        throughput: [10Gbps, hyper-line-rate]
        needs: [{luts: 11328}, confv-resources]
      p4: &pipeline
        latency: [6.28us, hypervdp-speed]
        throughput: [40Gbps, hypervdp-speed]
        packet_rate: [42.14Mpps, hypervdp-speed]
        needs: [{tables: 8}, hypervdp-tables]
    nat:
      server: *light
      fpga:
        latency: [2us, confv-latency]
        throughput: [10Gbps, confv-line-rate]
        needs: [{luts: 56345}, confv-resources]
      p4: &other-pipeline
        <<: *pipeline
        needs: [{tables: 12}, assumed-tables]
    load_balancer:
      server: *light
      p4: *other-pipeline
    monitor:
      server: *light
      p4: *other-pipeline
    synapses:
      server: *light
    elephant_detector:
      server: *light
      fpga: &counting
        latency: [135ns, assumed-like-ddos]
        throughput: [10Gbps, hyper-line-rate]
        needs: [{luts: 16273}, assumed-like-ddos]
    ids:
      server: &heavy
        latency: [100us, openpath-heavy-latency]
        throughput: [10Gbps, hyper-line-rate]
        packet_rate: [0.8Mpps, openpath-heavy]
        needs: [{cores: 1}, assumed-core]
    sqli_detector:
      server:
        <<: *heavy
        latency: [10.6us, confv-latency]
      fpga:
        latency: [336ns, confv-latency]
        throughput: [10Gbps, confv-line-rate]
        needs: [{luts: 86127}, confv-resources]
    syn_flood_detector:
      server:
        <<: *light
        latency: [5.04us, confv-latency]
      fpga:
        latency: [135ns, confv-latency]
        throughput: [10Gbps, confv-line-rate]
        needs: [{luts: 16273}, confv-resources]
    url_counter:
      server: *heavy
    router:
      server: *light
      p4: *other-pipeline
    rate_limiter:
      server: *light
      fpga: *counting
      p4: *other-pipeline
    vpn:
      server: *heavy
