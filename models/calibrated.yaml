format: 1
source: Measured by nfweave 0.1.0 on 2027-01-02.
machine: AMD EPYC at 2.6 GHz (x86_64), 2 cores of a virtual machine.
method: 'One function on one core of the DPDK node, with no NIC and no hugepages. Packets come and go with NSH over memif,
  which copies each both ways. They carry HTTP on 1,000,000 open TCP connections, in random order. Unless a chain gave settings:
  200 firewall rules, 1,024 routes, 16 backends, AES-256, and the built-in patterns. A cost is the median CPU time over
  7 batches of 16,384 packets, in the dearer direction, and the rates cover the cost at every size. Latency is the 99th
  percentile for a burst of 32 packets of 1,000 bytes that finds the core asleep, in naps of 20 us. Its tail is pooled over
  the functions.'
functions:
  firewall:
    server:
      latency: 83.1us
      throughput: 15.7Gbps
      packet_rate: 3.83Mpps
      max_flows: 1000000
      needs: {cores: 1.0}
    blocks: [parse, check_header, flow_key, track_and_filter]
    points:
    - {size: 64, ns: 141.4, best_ns: 136.7}
    - {size: 128, ns: 177.0, best_ns: 165.8}
    - {size: 256, ns: 231.2, best_ns: 221.2}
    - {size: 512, ns: 260.7, best_ns: 238.4}
    - {size: 1024, ns: 341.5, best_ns: 322.6}
    - {size: 1500, ns: 419.4, best_ns: 410.3}
    waits: {bursts: 200, median: 38.638us, p99: 70.931us}
  nat:
    server:
      latency: 95.2us
      throughput: 14.9Gbps
      packet_rate: 3.64Mpps
      max_flows: 1000000
      needs: {cores: 1.0}
    blocks: [parse, check_header, flow_key, translate_source, restore_destination]
    points:
    - {size: 64, ns: 150.2, best_ns: 149.1}
    - {size: 128, ns: 197.6, best_ns: 178.6}
    - {size: 256, ns: 236.3, best_ns: 229.4}
    - {size: 512, ns: 274.1, best_ns: 265.5}
    - {size: 1024, ns: 354.1, best_ns: 340.1}
    - {size: 1500, ns: 433.3, best_ns: 418.6}
    waits: {bursts: 200, median: 50.766us, p99: 106.073us}
  load_balancer:
    server:
      latency: 83us
      throughput: 13.8Gbps
      packet_rate: 3.38Mpps
      max_flows: 1000000
      needs: {cores: 1.0}
    blocks: [parse, check_header, flow_key, choose_backend, restore_source]
    points:
    - {size: 64, ns: 176.4, best_ns: 161.0}
    - {size: 128, ns: 214.7, best_ns: 209.9}
    - {size: 256, ns: 261.8, best_ns: 245.5}
    - {size: 512, ns: 295.1, best_ns: 280.2}
    - {size: 1024, ns: 374.2, best_ns: 357.0}
    - {size: 1500, ns: 457.1, best_ns: 441.8}
    waits: {bursts: 200, median: 38.542us, p99: 73.3us}
  monitor:
    server:
      latency: 84us
      throughput: 13.9Gbps
      packet_rate: 3.4Mpps
      max_flows: 1000000
      needs: {cores: 1.0}
    blocks: [parse, check_header, flow_key, count_flows]
    points:
    - {size: 64, ns: 189.1, best_ns: 178.9}
    - {size: 128, ns: 224.8, best_ns: 205.3}
    - {size: 256, ns: 261.5, best_ns: 256.1}
    - {size: 512, ns: 293.3, best_ns: 279.2}
    - {size: 1024, ns: 381.2, best_ns: 364.6}
    - {size: 1500, ns: 465.7, best_ns: 441.6}
    waits: {bursts: 200, median: 39.549us, p99: 69.766us}
  synapses:
    server:
      latency: 85.5us
      throughput: 20.6Gbps
      packet_rate: 2.51Mpps
      max_flows: 1000000
      needs: {cores: 1.0}
    blocks: [parse, check_header, flow_key, count_synapses]
    points:
    - {size: 64, ns: 207.2, best_ns: 180.7}
    - {size: 128, ns: 246.7, best_ns: 177.7}
    - {size: 256, ns: 284.4, best_ns: 219.6}
    - {size: 512, ns: 328.8, best_ns: 297.9}
    - {size: 1024, ns: 397.3, best_ns: 371.6}
    - {size: 1500, ns: 451.2, best_ns: 420.7}
    waits: {bursts: 200, median: 38.567us, p99: 127.135us}
  elephant_detector:
    server:
      latency: 85.3us
      throughput: 22.1Gbps
      packet_rate: 2.7Mpps
      max_flows: 1000000
      needs: {cores: 1.0}
    blocks: [parse, check_header, flow_key, detect_elephants]
    points:
    - {size: 64, ns: 179.1, best_ns: 168.4}
    - {size: 128, ns: 219.4, best_ns: 206.4}
    - {size: 256, ns: 269.6, best_ns: 258.5}
    - {size: 512, ns: 300.0, best_ns: 280.0}
    - {size: 1024, ns: 369.9, best_ns: 363.3}
    - {size: 1500, ns: 467.5, best_ns: 438.7}
    waits: {bursts: 200, median: 40.771us, p99: 62.79us}
  ids:
    server:
      latency: 108us
      throughput: 9.38Gbps
      packet_rate: 1.14Mpps
      max_flows: 1000000
      needs: {cores: 1.0}
    blocks: [parse, check_header, flow_key, inspect]
    points:
    - {size: 64, ns: 509.9, best_ns: 488.3}
    - {size: 128, ns: 613.9, best_ns: 596.5}
    - {size: 256, ns: 678.9, best_ns: 639.5}
    - {size: 512, ns: 741.8, best_ns: 685.5}
    - {size: 1024, ns: 873.3, best_ns: 825.5}
    - {size: 1500, ns: 998.7, best_ns: 947.3}
    waits: {bursts: 200, median: 63.004us, p99: 103.297us}
  sqli_detector:
    server:
      latency: 89.5us
      throughput: 9.03Gbps
      packet_rate: 2.2Mpps
      needs: {cores: 1.0}
    blocks: [parse, check_header, classify_http, validate_url]
    points:
    - {size: 64, ns: 105.6, best_ns: 102.9}
    - {size: 128, ns: 301.8, best_ns: 291.6}
    - {size: 256, ns: 377.4, best_ns: 368.7}
    - {size: 512, ns: 453.5, best_ns: 432.3}
    - {size: 1024, ns: 654.6, best_ns: 640.7}
    - {size: 1500, ns: 823.6, best_ns: 809.7}
    waits: {bursts: 200, median: 45.047us, p99: 99.39us}
  syn_flood_detector:
    server:
      latency: 74us
      throughput: 21.7Gbps
      packet_rate: 5.3Mpps
      needs: {cores: 1.0}
    blocks: [parse, check_header, detect_syn_flood]
    points:
    - {size: 64, ns: 70.3, best_ns: 69.7}
    - {size: 128, ns: 101.3, best_ns: 90.4}
    - {size: 256, ns: 139.3, best_ns: 128.4}
    - {size: 512, ns: 188.6, best_ns: 183.8}
    - {size: 1024, ns: 279.9, best_ns: 270.3}
    - {size: 1500, ns: 356.3, best_ns: 347.8}
    waits: {bursts: 200, median: 29.494us, p99: 51.801us}
  url_counter:
    server:
      latency: 101us
      throughput: 14.3Gbps
      packet_rate: 3.49Mpps
      needs: {cores: 1.0}
    blocks: [parse, check_header, classify_http, count_urls]
    points:
    - {size: 64, ns: 110.2, best_ns: 101.9}
    - {size: 128, ns: 185.1, best_ns: 169.0}
    - {size: 256, ns: 232.4, best_ns: 209.1}
    - {size: 512, ns: 286.3, best_ns: 276.0}
    - {size: 1024, ns: 384.5, best_ns: 379.2}
    - {size: 1500, ns: 475.2, best_ns: 467.2}
    waits: {bursts: 200, median: 55.638us, p99: 155.704us}
  router:
    server:
      latency: 82.8us
      throughput: 18.5Gbps
      packet_rate: 4.53Mpps
      needs: {cores: 1.0}
    blocks: [parse, check_header, decrement_ttl, route]
    points:
    - {size: 64, ns: 98.5, best_ns: 91.6}
    - {size: 128, ns: 139.9, best_ns: 116.9}
    - {size: 256, ns: 181.9, best_ns: 166.6}
    - {size: 512, ns: 220.7, best_ns: 205.7}
    - {size: 1024, ns: 308.5, best_ns: 297.1}
    - {size: 1500, ns: 386.1, best_ns: 376.2}
    waits: {bursts: 200, median: 38.322us, p99: 101.273us}
  rate_limiter:
    server:
      latency: 72.2us
      throughput: 15.1Gbps
      packet_rate: 7.39Mpps
      needs: {cores: 1.0}
    blocks: [parse, police]
    points:
    - {size: 64, ns: 74.0, best_ns: 69.1}
    - {size: 128, ns: 96.9, best_ns: 87.4}
    - {size: 256, ns: 135.3, best_ns: 124.8}
    - {size: 512, ns: 191.3, best_ns: 177.2}
    - {size: 1024, ns: 300.9, best_ns: 270.6}
    - {size: 1500, ns: 370.7, best_ns: 349.0}
    waits: {bursts: 200, median: 27.722us, p99: 52.272us}
  vpn:
    server:
      latency: 90.7us
      throughput: 9.3Gbps
      packet_rate: 2.27Mpps
      needs: {cores: 1.0}
    blocks: [parse, check_header, encapsulate, decapsulate]
    points:
    - {size: 64, ns: 254.5, best_ns: 236.7}
    - {size: 128, ns: 280.1, best_ns: 256.9}
    - {size: 256, ns: 347.8, best_ns: 325.1}
    - {size: 512, ns: 440.3, best_ns: 428.0}
    - {size: 1024, ns: 641.4, best_ns: 636.7}
    - {size: 1500, ns: 809.0, best_ns: 796.1}
    waits: {bursts: 200, median: 46.174us, p99: 73.926us}
