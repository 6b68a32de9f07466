# Chains across all three kinds of device, for the lab: `nfweave lab up example:hybrid-lab`.
# The P4 switch runs the hypervisor, the FPGA is RTL on a virtual board, and the server is a DPDK node.
name: hybrid-lab

topology:
  sites: [office, branch, edge, cloud]
  prefixes: {office: 10.1.0.0/16, edge: 10.2.0.0/16, cloud: 10.3.0.0/16, branch: 10.4.0.0/16}
  link_capacity: 10Gbps
  link_latency: 50us
  links:
    - {between: [office, edge]}
    - {between: [branch, edge]}
    - {between: [edge, cloud]}

devices:
  - {name: switch, kind: p4, site: branch, cost: 3}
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

  - name: shop
    from: branch
    to: cloud
    functions: [firewall, nat, ids]
    pin: {firewall: branch, nat: edge}     # the P4 switch, and then the FPGA
    rate: 100Mbps
    config:
      firewall:
        rules:
          - {action: allow, proto: icmp}
          - {action: allow, proto: tcp, dst_port: 8000}
      nat: {public: 203.0.113.200}
