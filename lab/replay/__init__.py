"""Packets through a chain's functions on a real data plane, with no network around it.

run          a capture in, a capture and a summary out
reading      the part of a scenario that a replay needs
files        its input and its output
targets      what a kind of device implements
server       the DPDK node as one of them
fpga, p4     the other two, which take their packets from Python
playing      a capture through those two, with libpcap to read it and directions to tell replies
clock        their time
pacing       the FPGA's bursts
captures     pcap files, for packets that are made in Python
nsh          a frame as a switch hands it to a device
"""
