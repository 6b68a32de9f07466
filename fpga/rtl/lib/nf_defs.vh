// Generated from fpga/registers/boundary.yaml by `make reference`.
`ifndef NF_VH
`define NF_VH

`define NF_MIN_FRAME 14
`define NF_MAX_FRAME 9216
`define NF_EVENT_BITS 256

`define NF_DROP_BITS 5
`define NF_DROP_NONE 5'd0
`define NF_DROP_BAD_NSH 5'd1
`define NF_DROP_UNKNOWN_PATH 5'd2
`define NF_DROP_TOO_LONG 5'd3
`define NF_DROP_QUEUE_FULL 5'd4
`define NF_DROP_REGION_DOWN 5'd5
`define NF_DROP_NOT_IP 5'd6
`define NF_DROP_TWO_TAGS 5'd7
`define NF_DROP_TRUNCATED 5'd8
`define NF_DROP_MALFORMED 5'd9
`define NF_DROP_BAD_CHECKSUM 5'd10
`define NF_DROP_FRAGMENT 5'd11
`define NF_DROP_UNREADABLE 5'd12
`define NF_DROP_BAD_TCP_FLAGS 5'd13
`define NF_DROP_NOT_IPV4 5'd14
`define NF_DROP_UNSUPPORTED_PROTOCOL 5'd15
`define NF_DROP_DENIED 5'd16
`define NF_DROP_UNRELATED_ERROR 5'd17
`define NF_DROP_TABLE_FULL 5'd18
`define NF_DROP_NO_BINDING 5'd19
`define NF_DROP_NO_PORTS 5'd20
`define NF_DROP_PARKING_FULL 5'd21
`define NF_DROP_PROXY_TIMEOUT 5'd22
`define NF_DROP_SYN_FLOOD 5'd23
`define NF_DROP_OVER_RATE 5'd24
`define NF_DROP_SQL_INJECTION 5'd25
`define NF_DROP_CUT_URL 5'd26

`define NF_USER_BITS 90
`define NF_USER_TIME 47:0
`define NF_USER_TIME_LOW 0
`define NF_USER_TIME_BITS 48
`define NF_USER_LENGTH 61:48
`define NF_USER_LENGTH_LOW 48
`define NF_USER_LENGTH_BITS 14
`define NF_USER_SLOT 69:62
`define NF_USER_SLOT_LOW 62
`define NF_USER_SLOT_BITS 8
`define NF_USER_REVERSE 70:70
`define NF_USER_REVERSE_LOW 70
`define NF_USER_REVERSE_BITS 1
`define NF_USER_LABEL 74:71
`define NF_USER_LABEL_LOW 71
`define NF_USER_LABEL_BITS 4
`define NF_USER_DROP 79:75
`define NF_USER_DROP_LOW 75
`define NF_USER_DROP_BITS 5
`define NF_USER_SHELL 89:80
`define NF_USER_SHELL_LOW 80
`define NF_USER_SHELL_BITS 10
`define NF_USER_PACK(time_, length_, slot_, reverse_, label_, drop_, shell_) {shell_, drop_, label_, reverse_, slot_, length_, time_}

`endif
