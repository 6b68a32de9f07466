// What nf_text_reader gives in each cycle, and what a lane is told and tells.
`ifndef NF_TEXT_VH
`define NF_TEXT_VH

// With VALID, either a byte or OVER, which stands where the text ends and is of no other kind.
`define NF_TEXT_BYTE 7:0
`define NF_TEXT_LOWER 15:8
`define NF_TEXT_AT 29:16
`define NF_TEXT_VALID 30
`define NF_TEXT_OVER 31
`define NF_TEXT_NEWLINE 32
`define NF_TEXT_RETURN 33
// A space, a tab or a carriage return.
`define NF_TEXT_BLANK 34
// It may be in a method's name.
`define NF_TEXT_NAMING 35
`define NF_TEXT_BITS 36

// A packet for a lane: where its payload begins and ends, and whose it is.
`define NF_JOB_FROM 7:0
`define NF_JOB_TO 21:8
`define NF_JOB_OWNER 127:22
`define NF_JOB_BITS 128

// An alert, less its path. SLOT, FLOW, REVERSE and PROVEN are a job's OWNER.
`define NF_ALERT_SLOT 7:0
`define NF_ALERT_FLOW 103:8
`define NF_ALERT_REVERSE 104
`define NF_ALERT_PROVEN 105
`define NF_ALERT_EDITION 113:106
`define NF_ALERT_GROUP 122:114
`define NF_ALERT_IN_FORM 123
`define NF_ALERT_BITS 124

`define NF_FINDING_NONE 2'd0
`define NF_FINDING_INJECTION 2'd1
`define NF_FINDING_CUT_URL 2'd2
`define NF_FINDING_NO_LEASE 2'd3

`endif
