# An IDS whose suspects go through a sandbox, which runs only while there are any: `nfweave lab up example:sandbox`.
name: sandbox

topology:
  sites: [office, metro, cloud]
  prefixes: {office: 10.1.0.0/16, metro: 10.2.0.0/16, cloud: 10.3.0.0/16}
  link_capacity: 10Gbps
  link_latency: 50us
  links:
    - {between: [office, metro]}
    - {between: [metro, cloud]}

devices:
  - {name: server, kind: server, site: metro, count: 2, cost: 1, capacity: {cores: 8}}

functions:
  sandbox:                             # records each suspect flow, and drops the requests that hold an SQL injection
    server: {latency: 200us, throughput: 1Gbps, needs: {cores: 4}}
    blocks: [parse, check_header, flow_key, count_flows, classify_http, validate_url]

chains:
  - name: web
    from: office
    to: cloud
    functions: [elephant_detector, ids, sandbox]
    rate: 1Gbps
    mice_first: true
    branches:
      - {from: ids, label: suspect, to: sandbox, share: 5%, on_demand: true, idle_timeout: 30s}
