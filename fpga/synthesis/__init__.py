"""What the Verilog takes on an FPGA, and how fast it runs there, from open tools."""
