// Ethernet and NSH (RFC 8300) as nfweave's switches send them. The first byte on the wire is the lowest.
`ifndef NF_NSH_VH
`define NF_NSH_VH

`define NF_NSH_SHORT 22
`define NF_NSH_LONG 30                  // with the TLV of branch bits
`define NF_NSH_ETHERTYPE 16'h4f89
`define NF_NSH_MD_TYPE 4'd2
`define NF_NSH_NEXT_ETHERNET 8'd3
`define NF_NSH_TLV_HEAD 32'h0401f6ff    // class 0xfff6, type 1, four bytes

`endif
