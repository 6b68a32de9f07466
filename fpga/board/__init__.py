"""The virtual board: Verilator's models of the shell and the cores, joined as they are on a card."""
