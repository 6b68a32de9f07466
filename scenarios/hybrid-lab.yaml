# A chain across an FPGA and a server, for the lab: `nfweave lab up example:hybrid-lab`.
# The firewall and the NAT run as RTL on a virtual board, and the IDS on a DPDK node.
name: hybrid-lab

topology:
  sites: [office, edge, cloud]
  prefixes: {office: 10.1.0.0/16, edge: 10.2.0.0/16, cloud: 10.3.0.0/16}
  link_capacity: 10Gbps
  link_latency: 50us
  links:
    - {between: [office, edge]}
    - {between: [edge, cloud]}

devices:
  - {name: board, kind: fpga, site: edge, cost: 2}
  - {name: server, kind: server, site: cloud, cost: 1, capacity: {cores: 8}}

chains:
  - name: staff
    from: office
    to: cloud
    functions: [firewall, nat, ids]
    pin: {firewall: edge, nat: edge}       # the only device there is the FPGA
    rate: 100Mbps
    config:
      firewall:
        rules:
          - {action: allow, proto: icmp}
          - {action: allow, proto: udp, dst_port: 53}
          - {action: allow, proto: tcp, dst_port: 5201}    # iperf3
          - {action: allow, proto: tcp, dst_port: 8000}    # python3 -m http.server
      nat: {public: 203.0.113.1}
