"""The FPGA data plane: Verilog cores, the shell, its host driver and a virtual board."""
