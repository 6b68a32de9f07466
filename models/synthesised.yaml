format: 1
modules:
  elephant_detector:
    size: {width: 512, depth: 4096, tool: Yosys 0.23, luts: 13178, flip_flops: 15125, ram_kbits: 1296,
      multipliers: 0}
    clock: {width: 64, depth: 4096, tool: 'Yosys 0.23, nextpnr 0.11', part: LFE5U-85F-8, seed: 1, mhz: 113.3,
      luts: 15649, block_rams: 79}
    speed:
      width: 512
      depth: 4096
      tool: Verilator 5.006
      latency: {64: 46, 594: 46, 1500: 46}
      interval: {64: 2.0, 594: 10.0, 1500: 24.0}
      own_latency: 19
  firewall:
    size: {width: 512, depth: 4096, tool: Yosys 0.23, luts: 14110, flip_flops: 15414, ram_kbits: 1728,
      multipliers: 0}
    clock: {width: 64, depth: 4096, tool: 'Yosys 0.23, nextpnr 0.11', part: LFE5U-85F-8, seed: 1, mhz: 102.3,
      luts: 17479, block_rams: 96}
    speed:
      width: 512
      depth: 4096
      tool: Verilator 5.006
      latency: {64: 49, 594: 49, 1500: 49}
      interval: {64: 2.0, 594: 10.0, 1500: 24.0}
      own_latency: 22
  nat:
    size: {width: 512, depth: 4096, tool: Yosys 0.23, luts: 24388, flip_flops: 21033, ram_kbits: 2988,
      multipliers: 0}
    clock: {width: 64, depth: 4096, tool: 'Yosys 0.23, nextpnr 0.11', part: LFE5U-85F-8, seed: 1, mhz: 105.8,
      luts: 22708, block_rams: 160}
    speed:
      width: 512
      depth: 4096
      tool: Verilator 5.006
      latency: {64: 55, 594: 55, 1500: 55}
      interval: {64: 2.0, 594: 10.0, 1500: 24.0}
      own_latency: 28
  rate_limiter:
    size: {width: 512, depth: 4096, tool: Yosys 0.23, luts: 3409, flip_flops: 4339, ram_kbits: 0, multipliers: 7}
    clock: {width: 64, depth: 4096, tool: 'Yosys 0.23, nextpnr 0.11', part: LFE5U-85F-8, seed: 1, mhz: 141.6,
      luts: 5248, block_rams: 5}
    speed:
      width: 512
      depth: 4096
      tool: Verilator 5.006
      latency: {64: 45, 594: 45, 1500: 45}
      interval: {64: 2.0, 594: 10.0, 1500: 24.0}
      own_latency: 18
  sqli_detector:
    size: {width: 512, depth: 4096, tool: Yosys 0.23, luts: 106962, flip_flops: 71788, ram_kbits: 23580,
      multipliers: 0}
    clock: {width: 64, depth: 4096, tool: 'Yosys 0.23, nextpnr 0.11', part: LFE5U-85F-8, seed: 1, mhz: 118.6,
      luts: 26298, block_rams: 179}
    speed:
      width: 512
      depth: 4096
      tool: Verilator 5.006
      latency: {64: 267, 594: 753, 1500: 1788}
      interval: {64: 11.625, 594: 88.625, 1500: 218.0}
      own_latency: 240
  syn_flood_detector:
    size: {width: 512, depth: 4096, tool: Yosys 0.23, luts: 6602, flip_flops: 7899, ram_kbits: 1440, multipliers: 0}
    clock: {width: 64, depth: 4096, tool: 'Yosys 0.23, nextpnr 0.11', part: LFE5U-85F-8, seed: 1, mhz: 138.1,
      luts: 9402, block_rams: 108}
    speed:
      width: 512
      depth: 4096
      tool: Verilator 5.006
      latency: {64: 50, 594: 50, 1500: 50}
      interval: {64: 2.0, 594: 10.0, 1500: 24.0}
      own_latency: 23
  shell:
    size: {width: 512, tool: Yosys 0.23, luts: 25883, flip_flops: 44787, ram_kbits: 5616, multipliers: 0}
