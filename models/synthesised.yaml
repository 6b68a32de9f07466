format: 1
modules:
  firewall:
    speed:
      width: 512
      depth: 4096
      tool: Verilator 5.006
      latency: {64: 49, 594: 49, 1500: 49}
      interval: {64: 2.0, 594: 10.0, 1500: 24.0}
      own_latency: 22
  nat:
    speed:
      width: 512
      depth: 4096
      tool: Verilator 5.006
      latency: {64: 55, 594: 55, 1500: 55}
      interval: {64: 2.0, 594: 10.0, 1500: 24.0}
      own_latency: 28
  elephant_detector:
    speed:
      width: 512
      depth: 4096
      tool: Verilator 5.006
      latency: {64: 46, 594: 46, 1500: 46}
      interval: {64: 2.0, 594: 10.0, 1500: 24.0}
      own_latency: 19
  rate_limiter:
    speed:
      width: 512
      depth: 4096
      tool: Verilator 5.006
      latency: {64: 45, 594: 45, 1500: 45}
      interval: {64: 2.0, 594: 10.0, 1500: 24.0}
      own_latency: 18
