// Generated from fpga/registers/shell.yaml by `make reference`.
`ifndef NF_SHELL_VH
`define NF_SHELL_VH

`define NF_SHELL_WINDOW_WORDS 65536
`define NF_SHELL_MAX_REGIONS 8
`define NF_SHELL_MAX_HOPS 6
`define NF_SHELL_PATH_WAYS 4
`define NF_SHELL_NO_ANSWER 3735928559

`define NF_SHELL_EVENT_ENTRIES 1

`define NF_SHELL_EVENT_BITS 288
`define NF_SHELL_EVENT_VALID 0:0
`define NF_SHELL_EVENT_VALID_LOW 0
`define NF_SHELL_EVENT_VALID_BITS 1
`define NF_SHELL_EVENT_REGION 31:1
`define NF_SHELL_EVENT_REGION_LOW 1
`define NF_SHELL_EVENT_REGION_BITS 31
`define NF_SHELL_EVENT_DATA 287:32
`define NF_SHELL_EVENT_DATA_LOW 32
`define NF_SHELL_EVENT_DATA_BITS 256
`define NF_SHELL_EVENT_PACK(valid_, region_, data_) {data_, region_, valid_}

`define NF_SHELL_HOP_BITS 11
`define NF_SHELL_HOP_SLOT 7:0
`define NF_SHELL_HOP_SLOT_LOW 0
`define NF_SHELL_HOP_SLOT_BITS 8
`define NF_SHELL_HOP_REGION 10:8
`define NF_SHELL_HOP_REGION_LOW 8
`define NF_SHELL_HOP_REGION_BITS 3
`define NF_SHELL_HOP_PACK(slot_, region_) {region_, slot_}

`endif
